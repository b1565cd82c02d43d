# Every bench/peers/peers_*.cpp times our shared library beside other libraries, which get their best flags.
# A peer that is not installed is reported as skipped.

PEERS_DIR ?= $(BUILD)/peers
PEER_CPPFLAGS := -Ibench -isystem $(PEERS_DIR)/conda/include -DPEERS_DIR='"$(abspath $(PEERS_DIR))"'
PEER_CXXFLAGS ?= -O3 -march=native -DNDEBUG
PEER_BENCHES := $(call only,$(patsubst bench/%.cpp,$(BENCH_DIR)/%,$(sort $(wildcard bench/peers/peers_*.cpp))))
LINT_CPPFLAGS += $(PEER_CPPFLAGS)

$(BUILD)/obj/static/bench/peers/%.o: bench/peers/%.cpp
	@mkdir -p $(@D)
	$(CXX) $(PUBLIC_CPPFLAGS) $(PEER_CPPFLAGS) -std=c++23 -pthread $(PEER_CXXFLAGS) -MMD -MP -c $< -o $@

$(BENCH_DIR)/peers/%: $(BUILD)/obj/static/bench/peers/%.o $(BENCH_HARNESS) $(BENCH_LIBRARIES)
	@mkdir -p $(@D)
	$(CXX) -pthread $(LDFLAGS) -o $@ $(filter %.o,$^) -Wl,--as-needed $(BENCH_LIBS) $(PEER_LIBS)

.PHONY: bench-peers install-peers run-peers
bench-peers: install-peers ## install the peers under the build folder and time us beside them
	@$(MAKE) run-peers

install-peers:
	@bench/peers/install $(PEERS_DIR)

run-peers: $(PEER_BENCHES)
	@$(call run_benches,$(PEER_BENCHES))
