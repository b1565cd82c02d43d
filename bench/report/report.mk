# docs/benchmarks.md is written from the JSON that the benchmarks leave under $(BUILD)/bench.

REPORT_PAGE ?= docs/benchmarks.md

.PHONY: bench-report bench-page check-exports
bench-report: install-peers ## run the benchmarks and the peers, and write docs/benchmarks.md (minutes)
	@$(MAKE) bench LINKAGE=shared
	@$(MAKE) bench LINKAGE=static RUNS=1
	@$(MAKE) run-peers LINKAGE=shared
	@$(MAKE) bench-page

bench-page: ## write docs/benchmarks.md from the last results; bench-stores and bench-ffi add theirs
	@python3 bench/report/report.py $(BUILD)/bench $(REPORT_PAGE) --peers $(PEERS_DIR) \
	    --compiler "$$($(CC) --version | head -n 1)" --flags='$(CFLAGS)' $(filter --quick,$(ARGS))

objects_of = $(patsubst %.c,$(BUILD)/obj/static/%.o,$(wildcard $1))
TESTING_OBJECTS := $(call objects_of,tests/*/test_*.c tests/support/*.c)
TIMING_OBJECTS := $(call objects_of,$(addsuffix *.c,$(sort $(dir $(wildcard bench/*/bench_*.c)))))

check-exports: $(SHARED_LIBRARIES) $(TESTING_OBJECTS) $(TIMING_OBJECTS) ## does every function have a test and a benchmark?
	@status=0; \
	bench/report/uncalled test '$(SHARED_LIBRARIES)' $(TESTING_OBJECTS) || status=1; \
	bench/report/uncalled benchmark '$(SHARED_LIBRARIES)' $(TIMING_OBJECTS) || status=1; \
	exit $$status
