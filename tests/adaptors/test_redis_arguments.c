/* What the Redis adaptor does without a server. */
#include "support/store_batches.h"

#ifdef IDT_WITH_REDIS
#include <idtally/redis.h>

#include "adaptors/redis/command.h"

static const char *url_with(const char *rest) {
    static char url[700];
    snprintf(url, sizeof url, "redis://u:secret@%s%ssocket=%s", rest, strchr(rest, '?') ? "&" : "?",
             test_path("none"));
    return url;
}

static void bad_urls_and_options_are_refused(void **) {
    static const char *const refused[][2] = {
        {"/first", "number of a database"},
        {"?tls=1", "unknown parameter"},
        {"?cacert=a", "needs rediss://"},
        {"?shards=0", "from 1 to 256"},
        {"?shards=257", "from 1 to 256"},
        {"?allow_eviction=yes", "from 0 to 1"},
        {"?period_s=60", "need ranking=1"},
        {"?ranking=1&shards=2", "one shard"},
        {"?ranking=1&keep_s=60", "need a period_s"},
        {"?ranking=1&period_s=60&utc_offset_s=-86400", "less than a day"},
        {"?ranking=1&group_separator=ab", "one byte"},
        {"?ranking=1&group_separator=:", "text keys"}};
    idt_store *store;
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        assert_fails(idt_redis_open(url_with(refused[i][0]), NULL, &store), IDT_ERR_ARGUMENT, refused[i][1]);
        assert_true(!store && !strstr(idt_last_error(), "secret"));
    }
    assert_fails(idt_redis_open("amqp://127.0.0.1:1", NULL, &store), IDT_ERR_ARGUMENT, "not redis://");
    assert_fails(idt_redis_open(NULL, NULL, &store), IDT_ERR_ARGUMENT, "url is NULL");
    assert_fails(idt_redis_open(url_with(""), NULL, NULL), IDT_ERR_ARGUMENT, "store is NULL");
    assert_fails(idt_redis_open(url_with(""),
                                &(idt_store_options){.size = sizeof(idt_store_options), .table = "t"},
                                &store),
                 IDT_ERR_ARGUMENT, "no tables");
}

static void a_store_opens_without_its_server(void **) {
    idt_store *store;
    assert_ok(idt_redis_open(url_with(""), NULL, &store));
    assert_fails(test_apply_one(store, 1, 1), IDT_ERR_STORE, "cannot connect to Redis at /");
    assert_fails(idt_redis_ranking_remove(store, 0, 1), IDT_ERR_ARGUMENT, "keeps no ranking");
    idt_store_close(store);
}

static void ranking_calls_check_their_arguments(void **) {
    idt_store *numbers, *uuids;
    size_t size;
    assert_ok(idt_redis_ranking_open(url_with(""), NULL, NULL, &numbers));
    assert_ok(idt_redis_ranking_open(
        url_with(""), &(idt_store_options){.size = sizeof(idt_store_options), .key_kind = IDT_KEY_UUID}, NULL,
        &uuids));
    assert_fails(idt_redis_ranking_rank(NULL, 0, 1, &size), IDT_ERR_ARGUMENT, "store is NULL");
    assert_fails(idt_redis_ranking_rank(numbers, 0, 1, NULL), IDT_ERR_ARGUMENT, "rank is NULL");
    assert_fails(idt_redis_ranking_rank(uuids, 0, 1, &size), IDT_ERR_ARGUMENT, "wrong key kind");
    assert_fails(idt_redis_ranking_rank_key(numbers, 0, "a", 1, &size), IDT_ERR_ARGUMENT, "wrong key kind");
    assert_fails(idt_redis_ranking_remove_key(uuids, 0, "a", 1), IDT_ERR_ARGUMENT, "length of 1");
    assert_fails(idt_redis_ranking_size(numbers, 0, "a", 1, &size), IDT_ERR_ARGUMENT, "no group_separator");
    assert_fails(idt_redis_ranking_page(numbers, 0, 0, 1, NULL, NULL, &size), IDT_ERR_ARGUMENT, "NULL");
    assert_fails(idt_redis_ranking_page_keys(uuids, 0, NULL, 0, 0, 1, &size, 8, NULL, NULL, &size),
                 IDT_ERR_ARGUMENT, "NULL");
    idt_store_close(numbers);
    idt_store_close(uuids);
}

static int slot_of(const char *key) {
    idti_redis_command command = {};
    idti_redis_add_key(&command, key, strlen(key));
    int slot = command.slot;
    idti_redis_commands_free(&command, 1);
    return slot;
}

static void slots_follow_the_cluster_specification(void **) {
    assert_int_equal(slot_of("123456789"), 0x31c3);
    assert_int_equal(slot_of("a{123456789}{b}"), 0x31c3);
    assert_int_equal(slot_of("foo{{bar}}zap"), slot_of("{bar"));
    assert_int_equal(slot_of("foo{}{bar}"), idti_redis_crc("foo{}{bar}", 10) % 16384);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_urls_and_options_are_refused),
        cmocka_unit_test(a_store_opens_without_its_server),
        cmocka_unit_test(ranking_calls_check_their_arguments),
        cmocka_unit_test(slots_follow_the_cluster_specification),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
#else
int main(void) {
    return 0;
}
#endif
