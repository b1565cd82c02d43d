# The quick tests with another compiler, C library or architecture. Each installs what it needs on Debian.

MUSL_ROOT := $(abspath $(BUILD))/musl-root
ARM_ROOT := $(abspath $(BUILD))/aarch64-root
PORT_CFLAGS := -O2 -Werror
PORT_TESTS := $(filter-out $(addprefix %/,$(LEAVE_OUT)),$(TESTS))

# musl-gcc would otherwise wrap the compiler that Debian built musl with.
export REALGCC := gcc

# qemu keeps a record of every page that was ever mapped. So its memory is capped, and the sweep that opens
# thousands of counters is left out.
QEMU := prlimit --data=4000000000 qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu
TOO_LARGE_FOR_QEMU := test_counter_faults

.PHONY: test-port test-clang test-musl test-aarch64
test-port: all $(PORT_TESTS) $(BUILD)/unload
	@BUILD=$(BUILD) tests/run $(PORT_TESTS)
	@$(RUNNER) $(BUILD)/unload $(BUILD)/libidtally-sqlite.so

$(BUILD)/unload: $(BUILD)/obj/static/tests/package/unload.o
	$(LINK) -o $@ $^ -Wl,--disable-new-dtags,-rpath,$(abspath $(BUILD)) $(LDLIBS)

test-clang: ## run the quick tests built by clang
	@.ci/need clang-22
	@$(MAKE) test-port BUILD=$(BUILD)/clang CC=clang-22 CFLAGS='$(PORT_CFLAGS)'

test-musl: $(MUSL_ROOT)/ready ## run the quick tests on musl
	@PKG_CONFIG_LIBDIR=$(MUSL_ROOT)/lib/pkgconfig \
	    $(MAKE) test-port BUILD=$(BUILD)/musl CC=musl-gcc CFLAGS='$(PORT_CFLAGS)' \
	    CPPFLAGS='-isystem $(MUSL_ROOT)/include' LDFLAGS='-L$(MUSL_ROOT)/lib -Wl,-rpath,$(MUSL_ROOT)/lib' \
	    LDLIBS='-Wl,--allow-shlib-undefined,--no-as-needed -lglibc-names'

test-aarch64: $(ARM_ROOT)/ready ## cross-build for AArch64 and run the quick tests under qemu
	@PKG_CONFIG_LIBDIR=$(ARM_ROOT)/lib/pkgconfig \
	    RUNNER='$(QEMU) -E LD_LIBRARY_PATH=$(ARM_ROOT)/lib' LEAVE_OUT='$(TOO_LARGE_FOR_QEMU)' \
	    $(MAKE) test-port BUILD=$(BUILD)/aarch64 CC='clang-22 --target=aarch64-linux-gnu' \
	    AR=aarch64-linux-gnu-ar \
	    CFLAGS='$(PORT_CFLAGS)' CPPFLAGS='-isystem $(ARM_ROOT)/include' \
	    LDFLAGS='-L$(ARM_ROOT)/lib -Wl,-rpath-link,$(ARM_ROOT)/lib'

$(MUSL_ROOT)/ready $(ARM_ROOT)/ready: $(abspath $(BUILD))/%-root/ready: tests/package/dependencies
	@$< $* $(@D)
	@touch $@
$(MUSL_ROOT)/ready: tests/package/glibc_names.c
