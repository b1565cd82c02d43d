# Every tests/fuzz/fuzz_*.c is a libFuzzer target.

FUZZ_SECONDS ?= 5
FUZZERS := $(call only,$(patsubst %.c,$(BUILD)/%,$(sort $(wildcard tests/fuzz/fuzz_*.c))))

$(FUZZERS): FILE_LDFLAGS += -fsanitize=fuzzer

.PHONY: fuzz run-fuzzers
fuzz: ## run each fuzz target for FUZZ_SECONDS (needs clang 22)
	@$(MAKE) run-fuzzers CC=clang-22 BUILD=$(BUILD)/fuzz \
	    CFLAGS='-O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all'

run-fuzzers: $(FUZZERS)
	@for fuzzer in $(FUZZERS); do \
	    $$fuzzer -max_total_time=$(FUZZ_SECONDS) -timeout=30 -artifact_prefix=$$fuzzer- >$$fuzzer.log 2>&1 || \
	        { tail -n 60 $$fuzzer.log; exit 1; }; \
	    echo "ok    $$fuzzer: $$(tail -n 1 $$fuzzer.log)"; \
	done
