# Every tests/servers/test_*.c and bench/servers/bench_*.c runs beside throw-away servers, and skips those
# that are not among SERVERS. MySQL 8 and Valkey join in once `make install-servers` has fetched them.

SERVERS_DIR ?= build/servers
SERVERS ?= postgres pgbouncer mariadb redis cluster rabbitmq \
           $(notdir $(wildcard $(SERVERS_DIR)/mysql $(SERVERS_DIR)/valkey))
SERVERS_COMMAND = SERVERS_DIR=$(SERVERS_DIR) tests/servers/servers
WITH_SERVERS = $(SERVERS_COMMAND) run $(SERVERS) --

STORE_TESTS := $(call only,$(patsubst %.c,$(BUILD)/%,$(sort $(wildcard tests/servers/test_*.c))))
STORE_BENCHES := $(call only,$(patsubst bench/%.c,$(BENCH_DIR)/%,$(sort $(wildcard bench/servers/bench_*.c))))

.PHONY: all-adaptors
all-adaptors:
	@$(PKG_CONFIG) --exists libpq libmariadb hiredis librabbitmq || \
	    { echo 'A database client is missing: run `make install-servers`.' >&2; exit 1; }

.PHONY: install-servers test-stores test-stores-asan test-stores-tsan soak-stores bench-stores
install-servers: ## install the database servers and clients; MySQL 8 and Valkey need micromamba
	@.ci/need libpq-dev libmariadb-dev libhiredis-dev librabbitmq-dev postgresql pgbouncer mariadb-server \
	    redis-server rabbitmq-server openssl procps
	@$(SERVERS_COMMAND) install

test-stores: all-adaptors $(STORE_TESTS) ## test against throw-away servers; SERVERS='redis postgres' picks them
	@BUILD=$(BUILD) $(WITH_SERVERS) tests/run $(STORE_TESTS)

soak-stores: ## run the server tests at full length
	@IDT_TEST_SOAK=1 $(MAKE) test-stores

test-stores-asan:
	@$(MAKE) test-stores BUILD=$(BUILD)/asan \
	    CFLAGS='-O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all'

test-stores-tsan:
	@TSAN_OPTIONS='halt_on_error=1 die_after_fork=0' \
	    $(MAKE) test-stores BUILD=$(BUILD)/tsan CFLAGS='-O1 -g -fsanitize=thread'

bench-stores: all-adaptors $(STORE_BENCHES) ## time the adaptors against throw-away servers
	@$(WITH_SERVERS) sh -c '$(call run_benches,$(STORE_BENCHES))'

$(BUILD)/tests/servers/test_redis $(BUILD)/tests/servers/test_amqp: \
    FILE_LDFLAGS += $(FAILING_MEMORY)
