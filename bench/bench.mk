# Every bench/<area>/bench_*.c is a stand-alone program on bench/harness. bench/peers needs other libraries,
# and bench/servers needs database servers. LINKAGE=static times the archives instead of the shared libraries.

LINKAGE ?= shared
BENCH_DIR := $(BUILD)/bench/$(LINKAGE)
BENCH_SOURCES := $(sort $(filter-out bench/peers/% bench/servers/%,$(wildcard bench/*/bench_*.c)))
BENCHES := $(call only,$(BENCH_SOURCES:bench/%.c=$(BENCH_DIR)/%))
BENCH_HARNESS := $(patsubst %.c,$(BUILD)/obj/static/%.o,$(wildcard bench/harness/*.c))
BENCH_LIBRARIES := $(if $(filter static,$(LINKAGE)),$(ARCHIVES),$(SHARED_LIBRARIES))
BENCH_LIBS := $(BENCH_LIBRARIES) -Wl,-rpath,$(abspath $(BUILD)) $(STATIC_LIBS)

$(BUILD)/obj/static/bench/%.o: FILE_CPPFLAGS += -Ibench $(ADAPTOR_CPPFLAGS)
# Or a timing loop that happens to cross a cache line loses a cycle to one that does not.
$(BUILD)/obj/static/bench/%.o: FILE_CFLAGS += -falign-loops=64

$(BENCH_DIR)/%: $(BUILD)/obj/static/bench/%.o $(BENCH_HARNESS) $(BENCH_LIBRARIES)
	@mkdir -p $(@D)
	$(LINK) -o $@ $(filter %.o,$^) -Wl,--as-needed $(BENCH_LIBS) $(LDLIBS)

# $(call run_benches,programs): one at a time, each leaving its rows in <program>.json. With RUNS=n they all
# run n times in turn, and the later runs leave <program>.2.json and so on.
RUNS ?= 1
run_benches = rm -f $(addsuffix .*.json,$1); for run in "" $$(seq -f .%g 2 $(RUNS)); do \
    for program in $1; do $$program --json $$program$$run.json $(ARGS) || exit 1; done; done

.PHONY: bench bench-build
bench-build: $(BENCHES)
bench: $(BENCHES) ## time every routine; ONLY=word picks programs, ARGS='--help' lists their options
	@$(call run_benches,$(BENCHES))
