/* Feeding a ranking: from a store, after a flusher, and by hand. */
#include "support/counter_sqlite.h"
#include "support/failing_memory.h"
#include "support/ranking_model.h"
#include "support/store_batches.h"

#include <sqlite3.h>
#include <unistd.h>

enum {
    MEMBERS = 600
};

static void add_views(idt_counter *counter, ranking_model *model, uint64_t *random, unsigned count) {
    for (unsigned i = 0; i < count; i++) {
        model_member *member = &model->members[test_random(random) % MEMBERS >> i % 4];
        const model_key *key = ranking_model_key(model, member->number);
        int64_t delta = member->score > 4 && i % 8 == 0 ? -3 : 1;
        assert_ok(model->key_kind ? idt_counter_add_key(counter, key->bytes, key->length, delta)
                                  : idt_counter_add(counter, key->number, delta));
        member->score += delta;
        member->present = true;
    }
}

static void it_loads_and_follows_each_batch_once(void **) {
    uint64_t random = test_seed();
    for (uint32_t kind = IDT_KEY_NUMBER; kind <= IDT_KEY_TEXT; kind++) {
        ranking_model *model = ranking_model_open(kind, MEMBERS);
        idt_counter *counter = counter_open(NULL, kind, 0);
        idt_store *store = counter_sqlite(":memory:", kind);
        add_views(counter, model, &random, 500);

        /* As after a crash: the batch is in the store at load time, and is offered again. */
        idt_batch *batch;
        assert_ok(idt_counter_take(counter, &batch));
        assert_ok(idt_store_apply(store, batch));
        assert_ok(idt_ranking_follow(model->ranking, store));
        ranking_model_compare(model);
        add_views(counter, model, &random, 500);
        assert_ok(idt_counter_flush(counter, store));
        assert_ok(idt_store_apply(store, batch));
        assert_fails(idt_ranking_apply(model->ranking, batch), IDT_ERR_ARGUMENT, "follows a store");
        ranking_model_compare(model);

        /* Loading and following anew race with the flusher. */
        idt_flusher *flusher;
        idt_flusher_options often = {sizeof often, .interval_ms = 1, .stop_timeout_ms = 60000};
        assert_ok(idt_flusher_start(counter, store, &often, &flusher));
        for (unsigned round = 0; round < test_scale(40, 4000); round++) {
            add_views(counter, model, &random, 300);
            assert_ok(round % 2 ? idt_ranking_follow(model->ranking, store)
                                : idt_ranking_load(model->ranking, store));
        }
        add_views(counter, model, &random, 300);
        assert_ok(idt_flusher_stop(flusher));
        idt_store_close(store);
        assert_ok(idt_ranking_follow_status(model->ranking));
        ranking_model_compare(model);
        idt_batch_free(batch);
        assert_ok(idt_counter_close(counter));
        ranking_model_close(model);
    }
}

static idt_ranking *follower_of(idt_store *store, const idt_ranking_options *options) {
    idt_ranking *ranking;
    assert_ok(idt_ranking_open(options, &ranking));
    assert_ok(idt_ranking_follow(ranking, store));
    return ranking;
}

/* "key:score key:score " */
static const char *listing(idt_ranking *ranking) {
    static char text[256];
    uint64_t keys[8];
    int64_t scores[8];
    size_t count, length = 0;
    require(idt_ranking_page(ranking, 0, 8, keys, scores, &count) == IDT_OK);
    *text = '\0';
    for (size_t i = 0; i < count; i++)
        length +=
            (size_t)snprintf(text + length, sizeof text - length, "%d:%d ", (int)keys[i], (int)scores[i]);
    return text;
}

static void rejected_deltas_stay_out(void **) {
    const char *path = test_path("site.db");
    sqlite3 *database;
    require(sqlite3_open(path, &database) == SQLITE_OK);
    require(sqlite3_exec(database,
                         "CREATE TABLE post(id INTEGER PRIMARY KEY, reads INTEGER CHECK (reads >= 0));"
                         "INSERT INTO post VALUES (1, 10), (2, 0), (3, 4)",
                         NULL, NULL, NULL) == SQLITE_OK);
    sqlite3_close(database);
    idt_store *store;
    idt_store_options options = {sizeof options, .table = "post", .key_column = "id",
                                 .count_column = "reads"};
    assert_ok(idt_sqlite_open(path, &options, &store));
    idt_ranking *ranking = follower_of(store, NULL);
    assert_string_equal(listing(ranking), "1:10 3:4 2:0 ");
    assert_ok(test_apply(store, (uint64_t[]){1, 2, 3, 4}, (int64_t[]){-10, -1, 1, 50}, 4));
    assert_string_equal(listing(ranking), "3:5 1:0 2:0 ");
    idt_ranking_close(ranking);
    assert_ok(test_apply_one(store, 1, 1));
    idt_store_close(store);
}

static int has_parity(void *parity, uint64_t number, const void *key, size_t length) {
    return !key && !length && number % 2 == *(uint64_t *)parity;
}

static void groups_take_their_own_keys_from_parts_in_any_order(void **) {
    idt_store *store = counter_sqlite(":memory:", IDT_KEY_NUMBER);
    assert_ok(test_apply(store, (uint64_t[]){1, 2}, (int64_t[]){10, 20}, 2));
    uint64_t parities[] = {0, 1};
    idt_ranking *groups[2];
    for (size_t i = 0; i < 2; i++)
        groups[i] = follower_of(
            store, &(idt_ranking_options){sizeof(idt_ranking_options), 0, has_parity, &parities[i]});
    idti_batch_label label = test_first_label();
    for (uint32_t turn = 1; turn <= 3; turn++) {
        uint64_t keys[] = {turn % 2 + 1, turn % 2 + 3};
        idt_store_part part = {sizeof part,
                               .sequence = 1,
                               .index = turn % 2,
                               .parts = 2,
                               .keys = {2, keys, NULL, NULL},
                               .deltas = (int64_t[]){1, 2}};
        memcpy(part.batch_id, label.id, sizeof label.id);
        memcpy(part.source, label.source, sizeof label.source);
        assert_ok(idt_store_apply_part(store, &part, NULL));
    }
    assert_string_equal(listing(groups[0]), "2:21 4:2 ");
    assert_string_equal(listing(groups[1]), "1:11 3:2 ");

    assert_ok(idt_ranking_follow(groups[0], NULL));
    assert_fails(idt_ranking_follow_status(groups[0]), IDT_ERR_ARGUMENT, "follows no store");
    idt_batch *batch = test_run_batch(test_first_label(), IDT_KEY_NUMBER, 2, 100);
    assert_ok(idt_store_apply(store, batch));
    assert_string_equal(listing(groups[0]), "2:21 4:2 ");
    assert_ok(idt_ranking_apply(groups[0], batch));
    assert_string_equal(listing(groups[0]), "2:121 4:2 ");
    idt_batch_free(batch);
    idt_ranking_close(groups[0]);
    idt_ranking_close(groups[1]);
    idt_store_close(store);
}

static void other_handles_and_processes_show_at_the_next_load(void **) {
    const char *path = test_path("views.db");
    idt_store *store = counter_sqlite(path, IDT_KEY_NUMBER), *other = counter_sqlite(path, IDT_KEY_NUMBER);
    idt_ranking *ranking = follower_of(store, NULL);
    assert_ok(test_apply(other, (uint64_t[]){1, 2}, (int64_t[]){5, 7}, 2));
    assert_ok(test_apply_one(store, 1, 1));
    assert_ok(idt_ranking_set(ranking, 9, 9));
    assert_string_equal(listing(ranking), "9:9 1:6 ");
    assert_ok(idt_ranking_load(ranking, store));
    assert_string_equal(listing(ranking), "2:7 1:6 ");

    pid_t child = test_fork();
    if (!child) {
        require(strcmp(listing(ranking), "2:7 1:6 ") == 0);
        require(idt_ranking_follow_status(ranking) == IDT_ERR_FORKED);
        require(idt_ranking_load(ranking, store) == IDT_ERR_FORKED);
        require(idt_ranking_follow(ranking, NULL) == IDT_OK);
        _exit(0);
    }
    assert_int_equal(test_wait(child), 0);
    idt_store *texts = counter_sqlite(":memory:", IDT_KEY_TEXT);
    assert_fails(idt_ranking_follow(ranking, texts), IDT_ERR_ARGUMENT, "wrong key kind");
    assert_fails(idt_ranking_load(ranking, NULL), IDT_ERR_ARGUMENT, "store is NULL");
    assert_ok(idt_ranking_follow_status(ranking));
    idt_ranking_close(ranking);
    idt_store_close(texts);
    idt_store_close(other);
    idt_store_close(store);
}

/* The n-th allocation and all after it fail, in the store or in the ranking. */
static void a_missed_batch_is_reported_and_made_good(void **) {
    idt_store *store = counter_sqlite(":memory:", IDT_KEY_TEXT);
    idt_ranking *ranking =
        follower_of(store, &(idt_ranking_options){sizeof(idt_ranking_options), .key_kind = IDT_KEY_TEXT});
    unsigned missed = 0;
    for (long allowed = 0; allowed < 40; allowed++) {
        idt_batch *batch = test_run_batch(test_first_label(), IDT_KEY_TEXT, 3 * (size_t)allowed + 1, 1);
        allocations_left = allowed / 2;
        int applied = idt_store_apply(store, batch);
        allocations_left = allowed;
        int loaded = idt_ranking_follow(ranking, store);
        allocations_left = -1;
        assert_true(loaded == IDT_OK || loaded == IDT_ERR_MEMORY);
        if (idt_ranking_follow_status(ranking) != IDT_OK) {
            assert_fails(idt_ranking_follow_status(ranking), IDT_ERR_MEMORY, "missed a batch");
            missed++;
        }
        idt_batch *next = test_run_batch(test_first_label(), IDT_KEY_TEXT, 1, 1);
        assert_ok(idt_store_apply(store, applied == IDT_OK ? next : batch));
        assert_ok(idt_ranking_follow_status(ranking));
        for (size_t i = 0, length; i < idt_batch_count(batch); i++) {
            const void *key = idt_batch_key(batch, i, &length);
            int64_t score;
            assert_ok(idt_ranking_score_key(ranking, key, length, &score));
            assert_int_equal(score, test_total(store, i + 1));
        }
        idt_batch_free(next);
        idt_batch_free(batch);
    }
    assert_true(missed > 0);
    idt_ranking_close(ranking);
    idt_store_close(store);
}

static void a_batch_applied_by_hand_counts_once_through_failures(void **) {
    uint64_t random = test_seed();
    for (uint32_t kind = IDT_KEY_NUMBER; kind <= IDT_KEY_TEXT; kind++) {
        ranking_model *model = ranking_model_open(kind, MEMBERS);
        idt_counter *counters[] = {counter_open(NULL, kind, 0), counter_open(NULL, kind, 0)};
        idt_batch *batches[6];
        unsigned failures = 0;
        for (size_t i = 0; i < COUNT_OF(batches); i++) {
            add_views(counters[i % 2], model, &random, 200);
            assert_ok(idt_counter_take(counters[i % 2], &batches[i]));
            for (int status = IDT_ERR_MEMORY; status != IDT_OK; failures += status != IDT_OK) {
                allocations_left = failures % 7;
                status = idt_ranking_apply(model->ranking, batches[i]);
                allocations_left = -1;
                assert_true(status == IDT_OK || status == IDT_ERR_MEMORY);
            }
            assert_ok(idt_counter_commit(counters[i % 2], batches[i]));
        }
        for (size_t i = 0; i < COUNT_OF(batches); i++) {
            assert_ok(idt_ranking_apply(model->ranking, batches[i]));
            idt_batch_free(batches[i]);
        }
        assert_true(failures > 3);
        ranking_model_compare(model);
        idt_counter_close(counters[0]);
        idt_counter_close(counters[1]);
        ranking_model_close(model);
    }
}

static void a_batch_by_hand_says_what_it_left_out(void **) {
    idt_ranking *ranking = follower_of(NULL, NULL);
    idti_batch_label label = test_first_label();
    idt_batch *overtaken = test_run_batch(label, IDT_KEY_NUMBER, 3, 1);
    idt_batch *batch = test_run_batch(test_next_label(label), IDT_KEY_NUMBER, 3, 5);
    idt_batch *texts = test_run_batch(label, IDT_KEY_TEXT, 1, 1);
    assert_ok(idt_ranking_set(ranking, 2, INT64_MAX));
    assert_fails(idt_ranking_apply(ranking, batch), IDT_ERR_RANGE, "1 of the batch's deltas");
    assert_ok(idt_ranking_remove(ranking, 2));
    assert_ok(idt_ranking_apply(ranking, batch));
    assert_fails(idt_ranking_apply(ranking, overtaken), IDT_ERR_ARGUMENT, "out of order");
    assert_fails(idt_ranking_apply(ranking, texts), IDT_ERR_ARGUMENT, "wrong key kind");
    assert_fails(idt_ranking_apply(ranking, NULL), IDT_ERR_ARGUMENT, "batch is NULL");
    assert_string_equal(listing(ranking), "1:5 3:5 ");
    idt_batch_free(overtaken);
    idt_batch_free(batch);
    idt_batch_free(texts);
    idt_ranking_close(ranking);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_loads_and_follows_each_batch_once),
        cmocka_unit_test(rejected_deltas_stay_out),
        cmocka_unit_test(groups_take_their_own_keys_from_parts_in_any_order),
        cmocka_unit_test(other_handles_and_processes_show_at_the_next_load),
        cmocka_unit_test(a_missed_batch_is_reported_and_made_good),
        cmocka_unit_test(a_batch_applied_by_hand_counts_once_through_failures),
        cmocka_unit_test(a_batch_by_hand_says_what_it_left_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
