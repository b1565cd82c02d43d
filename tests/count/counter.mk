COUNTER_FAULTS := malloc calloc reallocarray realpath open mkostemp memfd_create posix_fallocate fallocate \
                  ftruncate mmap pread pwrite fsync msync link rename unlink fcntl fopen fdopen fwrite fstat stat
$(BUILD)/tests/count/test_counter_faults: FILE_LDFLAGS += $(COUNTER_FAULTS:%=-Wl,--wrap=%)

.PHONY: model
model: ## check the counter's protocol with spin
	@tests/count/check-model $(BUILD)/model

.PHONY: soak-model
soak-model:
	@if command -v spin >/dev/null; then IDT_TEST_SOAK=1 tests/count/check-model $(BUILD)/model; \
	else echo "skip  the model: spin is not installed"; fi
soak: $(if $(call only,model),soak-model)
