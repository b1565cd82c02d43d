# Times the bindings of examples/ffi, in the environment that its ffi.mk describes.

FFI_BENCH := $(BENCH_DIR)/ffi/bindings

$(BUILD)/obj/static/bench/ffi/bindings.o: bench/ffi/bindings.cpp
	@mkdir -p $(@D)
	$(CXX) -Ibench -std=c++23 -O2 -MMD -MP -c $< -o $@

$(FFI_BENCH): $(BUILD)/obj/static/bench/ffi/bindings.o $(BENCH_HARNESS) $(BENCH_LIBRARIES)
	@mkdir -p $(@D)
	$(CXX) -pthread $(LDFLAGS) -o $@ $(filter %.o,$^) -Wl,--as-needed $(BENCH_LIBS)

.PHONY: bench-ffi prepare-ffi run-ffi
bench-ffi: prepare-ffi ## install each language's usual packages and time the bindings beside them
	@$(MAKE) run-ffi

prepare-ffi: ffi-prefix $(BUILD)/npm/installed $(FFI_BENCH)
	@env $(FFI_ENVIRONMENT) bench/ffi/prepare
	@$(MAKE) $(PYTHON_NATIVE)

run-ffi: $(FFI_BENCH)
	@env $(FFI_ENVIRONMENT) sh -c '$(call run_benches,$(FFI_BENCH))'
