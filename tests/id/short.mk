$(BUILD)/tests/id/test_short_memory: FILE_LDFLAGS += $(FAILING_MEMORY)
