# For the tests that include support/failing_memory.h.
FAILING_MEMORY := -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc

$(addprefix $(BUILD)/tests/,count/test_dedupe_file count/test_ranking store/test_ranking_sqlite): \
    FILE_LDFLAGS += $(FAILING_MEMORY)
