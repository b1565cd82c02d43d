COUNTER_FAULTS := malloc calloc reallocarray realpath open mkostemp memfd_create posix_fallocate fallocate \
                  ftruncate mmap pread pwrite fsync msync link rename unlink fcntl fopen fdopen fwrite fstat stat
$(BUILD)/tests/count/test_counter_faults: FILE_LDFLAGS += $(COUNTER_FAULTS:%=-Wl,--wrap=%)

.PHONY: model
model: ## check the counter's protocol with spin
	@tests/count/check-model $(BUILD)/model
