$(BUILD)/tests/count/test_ranking $(BUILD)/tests/store/test_ranking_feed: \
    FILE_LDFLAGS += -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc
