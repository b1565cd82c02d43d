# The bindings, tested against an installed copy of the library. ONLY=language picks one.

FFI_LANGUAGES := $(call only,python node go php rust)
FFI_BUILD := $(abspath $(BUILD))/ffi
FFI_PREFIX := $(FFI_BUILD)/prefix
FFI_PYTHON ?= /usr/bin/python3
FFI_ENVIRONMENT := LD_LIBRARY_PATH=$(FFI_PREFIX)/lib LIBRARY_PATH=$(FFI_PREFIX)/lib \
    PKG_CONFIG_PATH=$(FFI_PREFIX)/lib/pkgconfig IDTALLY_DECLARATIONS=$(FFI_PREFIX)/share/idtally \
    NODE_PATH=$(abspath $(BUILD))/npm/node_modules GOCACHE=$(FFI_BUILD)/go-cache \
    CARGO_TARGET_DIR=$(FFI_BUILD)/cargo FFI_BUILD=$(FFI_BUILD)

in_folder = cd $1 && env $(FFI_ENVIRONMENT)

PYTHON_CPPFLAGS = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags python3 2>/dev/null))
LINT_CPPFLAGS += $(PYTHON_CPPFLAGS)
PYTHON_NATIVE := $(FFI_BUILD)/native/idtally_native.abi3.so
$(PYTHON_NATIVE): examples/ffi/python/idtally_native.c ffi-prefix
	@mkdir -p $(@D)
	@$(LINK) -shared -fPIC $(PYTHON_CPPFLAGS) -I$(FFI_PREFIX)/include -o $@ $< -L$(FFI_PREFIX)/lib -lidtally

FFI_TEST_python := sh -c '$(FFI_PYTHON) -B -m unittest && \
    PYTHONPATH=$(dir $(PYTHON_NATIVE)) $(FFI_PYTHON) -B -m unittest test_idtally.Ids'
FFI_TEST_node := node --test
FFI_TEST_go := go test -count=1
FFI_TEST_php := phpunit --do-not-cache-result IdtallyTest.php
FFI_TEST_rust := cargo test --quiet --offline

.PHONY: ffi-prefix test-ffi
ffi-prefix: all
	@$(MAKE) install PREFIX=$(FFI_PREFIX) DESTDIR= LDCONFIG=true >/dev/null

test-ffi: $(FFI_LANGUAGES:%=test-ffi-%) ## test the bindings in examples/ffi (needs their languages)
test-ffi-node: $(BUILD)/npm/installed
test-ffi-python: $(PYTHON_NATIVE)
test-ffi-%: ffi-prefix
	@$(call in_folder,examples/ffi/$*) $(FFI_TEST_$*)

sources_ending = $(shell find examples bench tests -name node_modules -prune -o -name '*.$1' -print)
LINT_BINDINGS := $(addprefix lint-,javascript go php rust)

.PHONY: lint-bindings $(LINT_BINDINGS)
lint-bindings: $(LINT_BINDINGS) ## lint and type-check the JavaScript, Go, PHP and Rust

lint-javascript: $(BUILD)/npm/installed
	@$(BUILD)/npm/node_modules/.bin/prettier --log-level warn --config .ci/prettier.json --check $(call sources_ending,js)
	@$(BUILD)/npm/node_modules/.bin/tsc --project .ci/tsconfig.json

lint-go: ffi-prefix
	@! gofmt -d $(call sources_ending,go) | grep ''
	@$(call in_folder,examples/ffi/go) go vet
	@for program in $(wildcard bench/*/*.go); do \
	    env $(FFI_ENVIRONMENT) GO111MODULE=off GOPATH=/usr/share/gocode go vet $$program || exit 1; done

# PSR-12, except that the binding is one file to copy.
lint-php:
	@for file in $(call sources_ending,php); do php -l $$file >/dev/null || exit 1; done
	@phpcs -n --standard=PSR12 --exclude=PSR1.Classes.ClassDeclaration $(call sources_ending,php)

lint-rust:
	@rustfmt --check --edition 2021 --config max_width=110,use_small_heuristics=Max $(call sources_ending,rs)
	@$(call in_folder,examples/ffi/rust) cargo clippy --quiet --offline --all-targets -- -D warnings
	@$(call in_folder,bench/ffi/rust) cargo clippy --quiet --offline -- -D warnings
