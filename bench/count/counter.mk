$(addprefix $(BENCH_DIR)/,count/bench_counter count/bench_counter_floor peers/peers_counter peers/peers_counter_folly): \
    $(BUILD)/obj/static/bench/count/counter_load.o

ifneq ($(wildcard /usr/include/urcu/rculfhash.h /usr/include/*/urcu/rculfhash.h),)
$(BENCH_DIR)/peers/peers_counter: PEER_LIBS += -lurcu-cds -lurcu-memb -lurcu-common
endif

# folly does not link with -march=native. It needs its own, newer libcrypto to be the one that is loaded.
FOLLY = $(abspath $(or $(PEERS_DIR),$(BUILD)/peers))/folly
ifneq ($(wildcard $(FOLLY)/lib/libfolly.so),)
$(BUILD)/obj/static/bench/peers/peers_counter_folly.o: PEER_CXXFLAGS = -O3 -mtune=native -DNDEBUG
$(BUILD)/obj/static/bench/peers/peers_counter_folly.o: PEER_CPPFLAGS += -isystem $(FOLLY)/include
$(BENCH_DIR)/peers/peers_counter_folly: BENCH_LIBS := -Wl,--no-as-needed $(FOLLY)/lib/libcrypto.so.3 \
    -Wl,--as-needed -Wl,-rpath,$(FOLLY)/lib $(filter %/libidtally.so %/libidtally.a,$(BENCH_LIBRARIES)) \
    -Wl,-rpath,$(abspath $(BUILD)) -luuid -L$(FOLLY)/lib -lfolly -lglog -lfmt
endif

# The floors pay for a call as the library does.
$(BUILD)/bench/libfloors.so: bench/count/floors.c bench/count/floors.h
	@mkdir -p $(@D)
	$(LINK) -Ibench -fPIC -shared -o $@ $<
FLOOR_BENCHES := $(addprefix $(BENCH_DIR)/count/,bench_counter_floor bench_dedupe)
ifeq ($(LINKAGE),static)
$(FLOOR_BENCHES): $(BUILD)/obj/static/bench/count/floors.o
else
$(FLOOR_BENCHES): $(BUILD)/bench/libfloors.so
$(FLOOR_BENCHES): BENCH_LIBS += $(abspath $(BUILD))/bench/libfloors.so
endif
