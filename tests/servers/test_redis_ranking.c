#include <time.h>

#include <idtally/ranking.h>

#include "base/bytes.h"
#include "support/redis_admin.h"

#define MAX_SCORE (INT64_C(1) << 53)
#define DAY_MS UINT64_C(86400000)

static idt_store *open_ranking(void **state, uint32_t kind, idt_redis_ranking_options ranking) {
    idt_store_options options = {.size = sizeof options,
                                 .name = test_new_name(),
                                 .key_kind = kind,
                                 .part_keys = 16,
                                 .timeout_ms = 60000};
    ranking.size = sizeof ranking;
    idt_store *store;
    assert_ok(idt_redis_ranking_open(test_redis_url(*state, ""), &options, &ranking, &store));
    return store;
}

typedef struct page {
    size_t count, lengths[50];
    int64_t scores[50];
    uint64_t keys[50 * TEST_KEY_SIZE / 8];
} page;

static void compare_pages(idt_store *store, idt_ranking *model, size_t offset, size_t limit) {
    page got = {}, wanted = {};
    if (idt_store_key_kind(store) == IDT_KEY_NUMBER) {
        assert_ok(idt_redis_ranking_page(store, 0, offset, limit, got.keys, got.scores, &got.count));
        assert_ok(idt_ranking_page(model, offset, limit, wanted.keys, wanted.scores, &wanted.count));
    } else {
        assert_ok(idt_redis_ranking_page_keys(store, 0, NULL, 0, offset, limit, got.keys, sizeof got.keys,
                                              got.lengths, got.scores, &got.count));
        assert_ok(idt_ranking_page_keys(model, offset, limit, wanted.keys, sizeof wanted.keys, wanted.lengths,
                                        wanted.scores, &wanted.count));
    }
    assert_memory_equal(&got, &wanted, sizeof got);
}

static void compare_member(idt_store *store, idt_ranking *model, uint64_t number, bool remove) {
    uint32_t kind = idt_store_key_kind(store);
    uint8_t key[TEST_KEY_SIZE];
    size_t length = test_key(kind, number, key), got = 0, wanted = 0;
    if (kind == IDT_KEY_NUMBER && remove)
        assert_int_equal(idt_redis_ranking_remove(store, 0, number), idt_ranking_remove(model, number));
    else if (kind == IDT_KEY_NUMBER)
        assert_int_equal(idt_redis_ranking_rank(store, 0, number, &got),
                         idt_ranking_rank(model, number, &wanted));
    else if (remove)
        assert_int_equal(idt_redis_ranking_remove_key(store, 0, key, length),
                         idt_ranking_remove_key(model, key, length));
    else
        assert_int_equal(idt_redis_ranking_rank_key(store, 0, key, length, &got),
                         idt_ranking_rank_key(model, key, length, &wanted));
    assert_int_equal(got, wanted);
}

/* Keys of every length in digits, so that ties by text would differ from ties by value. */
static uint64_t key_at(size_t i) {
    return i == 63 ? UINT64_MAX : (UINT64_C(1) << i) - 1;
}

static void the_order_is_that_of_the_ranking_in_the_process(void **state) {
    uint64_t random = test_seed();
    for (uint32_t kind = IDT_KEY_NUMBER; kind <= IDT_KEY_TEXT; kind++) {
        idt_store *store = open_ranking(state, kind, (idt_redis_ranking_options){});
        idt_ranking *model;
        assert_ok(idt_ranking_open(
            &(idt_ranking_options){.size = sizeof(idt_ranking_options), .key_kind = kind}, &model));
        idti_batch_label label = test_first_label();
        for (uint64_t round = 0; round < test_scale(40, 1000); round++, label = test_next_label(label)) {
            uint64_t keys[64];
            int64_t deltas[64];
            size_t count = 0, size, model_size;
            for (size_t i = 0; i < 64; i++) {
                keys[count] = key_at(i);
                deltas[count] = test_random(&random) % 2 ? 1 : -1;
                count += test_random(&random) % 3 == 0;
            }
            idt_batch *batch = test_batch(label, kind, keys, deltas, count);
            assert_ok(idt_store_apply(store, batch));
            assert_ok(idt_ranking_apply(model, batch));
            compare_member(store, model, key_at(test_random(&random) % 64), true);
            assert_ok(idt_store_apply(store, batch));
            idt_batch_free(batch);
            compare_member(store, model, key_at(test_random(&random) % 64), false);
            compare_pages(store, model, test_random(&random) % 70, test_random(&random) % 51);
            assert_ok(idt_redis_ranking_size(store, 0, NULL, 0, &size));
            assert_ok(idt_ranking_size(model, &model_size));
            assert_int_equal(size, model_size);
        }
        compare_pages(store, model, SIZE_MAX, 50);
        assert_ok(idt_ranking_load(model, store));
        compare_pages(store, model, 0, 50);
        idt_ranking_close(model);
        idt_store_close(store);
    }
}

static void a_score_is_exact_or_its_delta_is_a_reject(void **state) {
    static const int64_t edges[] = {0,
                                    1000000000000000,
                                    MAX_SCORE / 2,
                                    MAX_SCORE,
                                    MAX_SCORE + MAX_SCORE / 2,
                                    2 * MAX_SCORE,
                                    INT64_MAX - 2};
    idt_store *store = open_ranking(state, IDT_KEY_NUMBER, (idt_redis_ranking_options){});
    uint64_t random = test_seed();
    int64_t score = 0;
    size_t rejects = 0;
    for (uint64_t i = 0; i < test_scale(600, 6000); i++) {
        int64_t near =
            edges[test_random(&random) % COUNT_OF(edges)] + ((int64_t)(test_random(&random) % 5) - 2);
        int64_t delta = i == 9 ? INT64_MIN : test_random(&random) % 2 ? near : -near;
        if (i % 3 == 1 && near <= 2 * MAX_SCORE) /* land near an edge, instead of stepping by one */
            delta -= score;
        __int128_t sum = (__int128_t)score + delta;
        if (sum >= -MAX_SCORE && sum <= MAX_SCORE)
            score += delta;
        else
            rejects++;
        assert_ok(test_apply_one(store, 1, delta));
        assert_int_equal(test_total(store, 1), score);
    }
    assert_true(rejects > 100);
    assert_int_equal(test_count_rejects(store, IDT_REJECT_RANGE), rejects);
    idt_store_close(store);
}

static void assert_board(idt_store *store, uint64_t time_ms, const char *group, const char *wanted) {
    char keys[100] = "";
    size_t lengths[10], count, size, group_length = group ? strlen(group) : 0;
    assert_ok(idt_redis_ranking_page_keys(store, time_ms, group, group_length, 0, 10, keys, sizeof keys,
                                          lengths, NULL, &count));
    assert_string_equal(keys, wanted);
    assert_ok(idt_redis_ranking_size(store, time_ms, group, group_length, &size));
    assert_int_equal(size, count);
}

static void each_group_has_a_board(void **state) {
    idt_store *store = open_ranking(state, IDT_KEY_TEXT, (idt_redis_ranking_options){.group_separator = '/'});
    const void *keys[] = {"", "/x", "a", "cats/", "cats/1", "cats/2/3", "d", "dogs/1", "{e}/1"};
    size_t lengths[COUNT_OF(keys)], rank;
    int64_t deltas[] = {1, 2, 3, 5, 5, 6, 2, 8, 9}, totals[COUNT_OF(keys)];
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        lengths[i] = strlen(keys[i]);
    assert_ok(test_apply_keys(store, keys, lengths, deltas, COUNT_OF(keys)));
    assert_ok(idt_store_totals_keys(store, keys, lengths, COUNT_OF(keys), totals));
    assert_memory_equal(totals, deltas, sizeof totals);
    assert_board(store, 0, NULL, "ad");
    assert_board(store, 0, "", "/x");
    assert_board(store, 0, "cats", "cats/2/3cats/cats/1");
    assert_board(store, 0, "{e}", "{e}/1");
    assert_board(store, 0, "birds", "");
    assert_ok(idt_redis_ranking_remove_key(store, 0, "cats/", 5));
    assert_ok(idt_redis_ranking_rank_key(store, 0, "cats/1", 6, &rank));
    assert_int_equal(rank, 1);
    assert_fails(idt_redis_ranking_page_keys(store, 0, "cats", 4, 0, 2, totals, 13, lengths, NULL, &rank),
                 IDT_ERR_BUFFER, "13 bytes");
    idt_store_close(store);
}

static void a_group_that_fails_leaves_the_batch_to_go_on_from_there(void **state) {
    if (strcmp(*state, "cluster") == 0)
        skip();
    idt_store *store = open_ranking(state, IDT_KEY_TEXT, (idt_redis_ranking_options){.group_separator = '/'});
    const void *keys[] = {"a/1", "a/2", "b/1", "c/1"};
    size_t lengths[] = {3, 3, 3, 3};
    int64_t deltas[] = {1, 2, 3, 4}, totals[4];
    idt_store_part part = {.size = sizeof part,
                           .sequence = 1,
                           .key_kind = IDT_KEY_TEXT,
                           .parts = 1,
                           .keys = {4, NULL, keys, lengths},
                           .deltas = deltas};
    test_redis(*state, "SET idtally:{%s/0}:ranking/b text", idt_store_name(store));
    for (int i = 0; i < 2; i++)
        assert_fails(idt_store_apply_part(store, &part, NULL), IDT_ERR_STORE, "WRONGTYPE");
    assert_string_equal(
        test_redis(*state, "ZRANGE idtally:{%s/0}:ranking/a 0 -1 WITHSCORES", idt_store_name(store)),
        "a/2 -2 a/1 -1");
    test_redis(*state, "DEL idtally:{%s/0}:ranking/b", idt_store_name(store));
    assert_ok(idt_store_apply_part(store, &part, NULL));
    assert_ok(idt_store_totals_keys(store, keys, lengths, 4, totals));
    assert_memory_equal(totals, deltas, sizeof totals);
    idt_store_close(store);
}

static idti_batch_label apply_at(idt_store *store, uint64_t time_ms, uint64_t key) {
    idti_batch_label label = test_first_label();
    idti_store_big64(label.id, time_ms << 16);
    idt_batch *batch = test_batch(label, IDT_KEY_NUMBER, &key, &(int64_t){1}, 1);
    for (int i = 0; i < 2; i++)
        assert_ok(idt_store_apply(store, batch));
    idt_batch_free(batch);
    return label;
}

static void a_batch_goes_to_the_day_when_it_was_taken_and_old_days_expire(void **state) {
    /* A zone where it is noon, so that no day ends during the test. */
    int64_t now_s = time(NULL), offset_s = 43200 - now_s % 86400;
    uint64_t midnight = (uint64_t)(now_s - 43200) * 1000;
    idt_store *store = open_ranking(
        state, IDT_KEY_NUMBER,
        (idt_redis_ranking_options){.period_s = 86400, .keep_s = 86400, .utc_offset_s = (int32_t)offset_s});
    apply_at(store, midnight, 1);
    apply_at(store, midnight + DAY_MS - 1, 1);
    idti_batch_label yesterday = apply_at(store, midnight - 1, 2);
    apply_at(store, midnight - DAY_MS - 1, 3);

    uint64_t keys[3];
    int64_t scores[3];
    size_t count;
    assert_ok(idt_redis_ranking_page(store, 0, 0, 3, keys, scores, &count));
    assert_true(count == 1 && keys[0] == 1 && scores[0] == 2);
    assert_ok(idt_redis_ranking_page(store, midnight - DAY_MS, 0, 3, keys, scores, &count));
    assert_true(count == 1 && keys[0] == 2 && scores[0] == 1);
    assert_ok(idt_redis_ranking_size(store, midnight - DAY_MS - 1, NULL, 0, &count));
    assert_int_equal(count, 0);
    assert_fails(idt_redis_ranking_rank(store, 0, 2, &count), IDT_ERR_NOT_FOUND, "not in the ranking");

    uint8_t included;
    yesterday.sequence++; /* not applied, but it will add nothing to today either */
    assert_ok(test_read(store, (uint64_t[]){2}, 1, &yesterday, scores, &included));
    assert_true(scores[0] == 0 && included);
    if (strcmp(*state, "cluster") != 0) {
        const char *expiry = test_redis(*state, "EXPIRETIME idtally:{%s/0}:ranking86400@%lld",
                                        idt_store_name(store), (long long)(midnight / 1000));
        assert_int_equal(strtoll(expiry, NULL, 10), (midnight + 2 * DAY_MS) / 1000);
    }
    idt_store_close(store);
}

static void a_url_can_ask_for_a_ranking_beside_the_totals(void **state) {
    idt_store *totals = test_redis_open(*state, "", (idt_store_options){.key_kind = IDT_KEY_TEXT});
    idt_store *ranking =
        test_redis_open(*state, "?ranking=1&period_s=4000000000&utc_offset_s=+3600&group_separator=t",
                        (idt_store_options){.name = idt_store_name(totals), .key_kind = IDT_KEY_TEXT});
    idt_batch *batch = test_run_batch(test_first_label(), IDT_KEY_TEXT, 1, 5);
    assert_ok(idt_store_apply(totals, batch));
    assert_ok(idt_store_apply(ranking, batch));
    assert_int_equal(test_total(totals, 1), 5);
    assert_board(ranking, 0, "/pos", "/post/00000000000000000001");
    idt_batch_free(batch);
    idt_store_close(totals);
    idt_store_close(ranking);
}

static int run_on(const char *subject) {
    const struct CMUnitTest tests[] = {
        subject_test(the_order_is_that_of_the_ranking_in_the_process),
        subject_test(a_score_is_exact_or_its_delta_is_a_reject),
        subject_test(each_group_has_a_board),
        subject_test(a_group_that_fails_leaves_the_batch_to_go_on_from_there),
        subject_test(a_batch_goes_to_the_day_when_it_was_taken_and_old_days_expire),
        subject_test(a_url_can_ask_for_a_ranking_beside_the_totals),
    };
    return cmocka_run_group_tests_name(subject, tests, NULL, NULL);
}

int main(void) {
    return run_on("redis") + run_on("valkey") + run_on("cluster");
}
