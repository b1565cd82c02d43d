/* Slots that move and nodes that fail, under a store and under four processes. */
#include "support/crowd.h"
#include "support/proxy.h"
#include "support/redis_admin.h"

static const char *const nodes[] = {"cluster1", "cluster2", "cluster3"};

typedef struct move {
    int slot;
    const char *from, *to;
    char from_id[41], to_id[41];
} move;

static int port_in(const char *url) {
    return (int)strtol(strrchr(url, ':') + 1, NULL, 10);
}

/* Marks the slot of a shard as on its way to the next node. */
static move begin_move(const char *name, unsigned shard) {
    move self = {.slot = (int)strtol(test_redis(nodes[0], "CLUSTER KEYSLOT {%s/%u}", name, shard), NULL, 10)};
    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        if (strcmp(test_redis(nodes[i], "EXISTS {%s/%u}", name, shard), "0") == 0) {
            self.from = nodes[i];
            self.to = nodes[(i + 1) % COUNT_OF(nodes)];
        }
    require(self.from);
    snprintf(self.from_id, sizeof self.from_id, "%s", test_redis(self.from, "CLUSTER MYID"));
    snprintf(self.to_id, sizeof self.to_id, "%s", test_redis(self.to, "CLUSTER MYID"));
    assert_string_equal(test_redis(self.to, "CLUSTER SETSLOT %d IMPORTING %s", self.slot, self.from_id),
                        "OK");
    assert_string_equal(test_redis(self.from, "CLUSTER SETSLOT %d MIGRATING %s", self.slot, self.to_id),
                        "OK");
    return self;
}

static bool move_one_key(const move *self) {
    char key[200];
    if (!snprintf(key, sizeof key, "%s", test_redis(self->from, "CLUSTER GETKEYSINSLOT %d 1", self->slot)))
        return false;
    assert_string_equal(test_redis(self->from, "MIGRATE 127.0.0.1 %d %s 0 60000 AUTH p@ss/w0rd",
                                   port_in(test_server_url(self->to)), key),
                        "OK");
    return true;
}

static void finish_move(const move *self) {
    while (move_one_key(self))
        test_sleep_us(5000);
    assert_string_equal(test_redis(self->to, "CLUSTER SETSLOT %d NODE %s", self->slot, self->to_id), "OK");
    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        test_redis(nodes[i], "CLUSTER SETSLOT %d NODE %s", self->slot, self->to_id);
}

/* A node that has raised its epoch unknown to the others may lose the slot again, so let the news spread. */
static void await_agreement(void) {
    for (bool agreed = false; !agreed; test_sleep_us(10000)) {
        long epochs[COUNT_OF(nodes)];
        for (size_t i = 0; i < COUNT_OF(nodes); i++)
            epochs[i] = strtol(strstr(test_redis(nodes[i], "CLUSTER INFO"), "current_epoch:") +
                                   strlen("current_epoch:"),
                               NULL, 10);
        agreed = epochs[0] == epochs[1] && epochs[1] == epochs[2];
    }
}

static void totals_are_spread_over_the_nodes(void **) {
    idt_store *store = test_redis_open("cluster", "", (idt_store_options){.name = "spread"});
    int64_t before = test_total(store, 1);
    idt_batch *batch = test_run_batch(test_first_label(), IDT_KEY_NUMBER, 1000, 1);
    assert_ok(idt_store_apply(store, batch));
    assert_int_equal(test_totals_other_than(store, 1000, before + 1), 0);
    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        assert_non_null(strstr(test_redis(nodes[i], "KEYS idtally:{spread/*}:totals"), "totals"));
    idt_batch_free(batch);
    idt_store_close(store);
}

static void a_batch_is_applied_once_at_every_stage_of_a_move(void **) {
    idt_store *store = test_redis_open("cluster", "", (idt_store_options){.part_keys = 7});
    idt_store *hasty =
        test_redis_open("cluster", "", (idt_store_options){.name = idt_store_name(store), .timeout_ms = 700});
    idt_batch *batch = test_run_batch(test_first_label(), IDT_KEY_NUMBER, 1000, 1);
    assert_ok(idt_store_apply(store, batch));
    move slot = begin_move(idt_store_name(store), 5);
    batch->label = test_next_label(batch->label);
    assert_ok(idt_store_apply(store, batch));

    assert_true(move_one_key(&slot)); /* half moved: that shard can take nothing, and the others go on */
    batch->label = test_next_label(batch->label);
    assert_int_equal(idt_store_apply(hasty, batch), IDT_ERR_TIMEOUT);
    assert_in_range(test_totals_other_than(store, 1000, 3), 1, 1000);

    while (move_one_key(&slot))
        continue;
    assert_ok(idt_store_apply(store, batch)); /* by ASK */
    assert_int_equal(test_totals_other_than(store, 1000, 3), 0);
    finish_move(&slot);
    assert_ok(idt_store_apply(store, batch)); /* by MOVED */
    batch->label = test_next_label(batch->label);
    assert_ok(idt_store_apply(store, batch));
    assert_int_equal(test_totals_other_than(store, 1000, 4), 0);
    assert_int_equal(test_count_rejects(store, 0), 0);
    await_agreement();
    idt_batch_free(batch);
    idt_store_close(hasty);
    idt_store_close(store);
}

static int move_at_first_visit(void *name, const idt_store_keys *keys, const int64_t *totals) {
    (void)keys, (void)totals;
    if (*(char *)name) {
        move slot = begin_move(name, 0);
        finish_move(&slot);
        *(char *)name = '\0';
    }
    return IDT_OK;
}

static void a_scan_fails_when_its_cursor_loses_its_meaning(void **) {
    idt_store *store = test_redis_open("cluster", "?shards=1", (idt_store_options){});
    idt_batch *batch = test_run_batch(test_first_label(), IDT_KEY_NUMBER, 5000, 1);
    char name[64];
    snprintf(name, sizeof name, "%s", idt_store_name(store));
    assert_ok(idt_store_apply(store, batch));
    assert_fails(idt_store_scan(store, move_at_first_visit, name), IDT_ERR_STORE, "during the scan");
    await_agreement();
    idt_batch_free(batch);
    idt_store_close(store);
}

static void four_processes_stay_exact_while_slots_move(void **) {
    static const char *const forms[] = {"", "?ranking=1"};
    for (size_t form = 0; form < COUNT_OF(forms); form++) {
        idt_store *store = test_redis_open("cluster", forms[form], (idt_store_options){});
        store_subject subject = {.url = test_redis_url("cluster", forms[form]), .open = idt_redis_open};
        test_crowd *crowd =
            test_crowd_start(&subject, (idt_store_options){.name = idt_store_name(store), .part_keys = 8});
        for (unsigned i = 0; i < test_scale(2, 40); i++) {
            test_crowd_await_success(crowd);
            move slot = begin_move(idt_store_name(store), form ? 0 : i % 16);
            finish_move(&slot);
            await_agreement();
        }
        assert_int_equal(test_totals_other_than(store, CROWD_KEYS, test_crowd_finish(crowd)), 0);
        assert_int_equal(test_count_rejects(store, 0), 0);
        idt_store_close(store);
    }
}

static void announce_port(size_t node, int port) {
    assert_string_equal(test_redis(nodes[node], "CONFIG SET cluster-announce-port %d", port), "OK");
}

static void await_announced(int port) {
    char address[32];
    snprintf(address, sizeof address, ":%d@", port);
    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        for (int tries = 0; !strstr(test_redis(nodes[i], "CLUSTER NODES"), address); test_sleep_us(10000))
            require(tries++ < 6000);
}

static void four_processes_stay_exact_through_cuts_a_freeze_and_a_crash(void **) {
    idt_store *store = test_redis_open("cluster", "", (idt_store_options){.name = "shaken"});
    int64_t before = test_total(store, 1);
    test_proxy *proxies[COUNT_OF(nodes)];
    for (size_t i = 0; i < COUNT_OF(nodes); i++) {
        proxies[i] = test_proxy_open(test_server_url(nodes[i]));
        announce_port(i, port_in(test_proxy_url(proxies[i])));
    }
    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        await_announced(port_in(test_proxy_url(proxies[i])));
    test_crowd *crowd =
        test_crowd_start(&(store_subject){.url = test_proxy_url(proxies[0]), .open = idt_redis_open},
                         (idt_store_options){.name = "shaken", .part_keys = 8, .timeout_ms = 2000});
    for (unsigned cut = 0; cut < test_scale(18, 180); cut++) {
        test_proxy *proxy = proxies[cut / 3 % COUNT_OF(nodes)];
        unsigned cuts = test_proxy_cuts(proxy);
        test_proxy_cut(proxy, (test_cut)(cut % 3), TEST_REDIS_APPLY_MARKER, cut % 7);
        while (test_proxy_cuts(proxy) == cuts)
            test_crowd_await_success(crowd);
    }
    test_server("freeze", "cluster2");
    test_crowd_await_failure(crowd);
    test_server("thaw", "cluster2");
    test_crowd_await_success(crowd);
    test_server("crash", "cluster3");
    test_crowd_await_failure(crowd);
    test_server("revive", "cluster3");
    int64_t total = test_crowd_finish(crowd);

    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        announce_port(i, 0);
    for (size_t i = 0; i < COUNT_OF(nodes); i++) {
        await_announced(port_in(test_server_url(nodes[i])));
        test_proxy_close(proxies[i]);
    }
    assert_int_equal(test_totals_other_than(store, CROWD_KEYS, before + total), 0);
    assert_int_equal(test_count_rejects(store, 0), 0);
    idt_store_close(store);
}

static void a_store_outlives_the_node_that_its_url_names(void **) {
    idt_store *store;
    for (;; idt_store_close(store)) {
        store = test_redis_open("cluster1", "?shards=1", (idt_store_options){});
        if (strncmp(test_redis("cluster1", "EXISTS {%s/0}", idt_store_name(store)), "MOVED", 5) == 0)
            break;
    }
    assert_ok(test_apply_one(store, 1, 5));
    test_server("crash", "cluster1");
    test_redis("cluster2", "CLIENT KILL TYPE normal");
    test_redis("cluster3", "CLIENT KILL TYPE normal");
    int64_t total = 0;
    int statuses[] = {test_apply_one(store, 1, 2), idt_store_totals(store, (uint64_t[]){1}, 1, &total)};
    test_server("revive", "cluster1");
    assert_true(statuses[0] == IDT_OK && statuses[1] == IDT_OK && total == 7);
    idt_store_close(store);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(totals_are_spread_over_the_nodes),
        cmocka_unit_test(a_batch_is_applied_once_at_every_stage_of_a_move),
        cmocka_unit_test(a_scan_fails_when_its_cursor_loses_its_meaning),
        cmocka_unit_test(four_processes_stay_exact_while_slots_move),
        cmocka_unit_test(four_processes_stay_exact_through_cuts_a_freeze_and_a_crash),
        cmocka_unit_test(a_store_outlives_the_node_that_its_url_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
