$(addprefix $(BUILD)/tests/,count/test_dedupe_file count/test_ranking store/test_ranking_sqlite): \
    FILE_LDFLAGS += -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc
