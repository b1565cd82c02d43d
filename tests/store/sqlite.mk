$(BUILD)/tests/store/test_sqlite: FILE_LDFLAGS += $(FAILING_MEMORY)
