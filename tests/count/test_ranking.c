#include "support/failing_memory.h"
#include "support/ranking_model.h"

#include <stdckdint.h>
#include <unistd.h>

#include "count/ranking.h"

typedef enum operation {
    ADD,
    SET,
    REMOVE
} operation;

/* Changes the ranking and, unless memory ran out, the model. */
static int change(ranking_model *model, operation what, uint32_t number, int64_t amount) {
    const model_key *key = ranking_model_key(model, number);
    model_member *member = &model->members[number], after = {amount, number, true};
    int status, wanted = IDT_OK;
    if (what == ADD) {
        status = RANKING_CALL(model, add, key, amount);
        if (ckd_add(&after.score, member->score, amount))
            wanted = IDT_ERR_RANGE;
    } else if (what == SET) {
        status = RANKING_CALL(model, set, key, amount);
    } else {
        status = RANKING_CALL(model, remove, key);
        after = (model_member){.number = number};
        wanted = member->present ? IDT_OK : IDT_ERR_NOT_FOUND;
    }
    require(status == wanted || (status == IDT_ERR_MEMORY && what != REMOVE && allocations_left == 0));
    if (status == IDT_OK)
        *member = after;
    return status;
}

static int change_at_random(ranking_model *model, uint64_t random, unsigned removals_in_16) {
    static const int64_t amounts[] = {1, 1, 1, 1, 1, 2, 0, -1, -3, 1000, INT64_MAX, INT64_MIN};
    uint64_t bits = test_random(&random);
    uint32_t number = (uint32_t)(bits >> 32) % model->count >> (bits & 16 ? 0 : (bits >> 8) % 12);
    operation what = bits % 16 < removals_in_16 ? REMOVE : bits >> 5 & 7 ? ADD : SET;
    return change(model, what, number, amounts[test_random(&random) % COUNT_OF(amounts)]);
}

static void it_matches_a_sorted_model_while_it_grows_and_shrinks(void **) {
    const uint32_t counts[] = {3, 100, 3000, (uint32_t)test_scale(1000, 300000)};
    uint64_t random = test_seed();
    for (size_t i = 0; i < 3 * COUNT_OF(counts); i++) {
        ranking_model *model = ranking_model_open(i % 3, counts[i / 3]);
        static const unsigned removals[] = {0, 4, 15, 1, 16};
        for (size_t phase = 0; phase < COUNT_OF(removals); phase++) {
            for (uint32_t step = 0; step < 4 * model->count + 100; step++)
                change_at_random(model, test_random(&random), removals[phase]);
            ranking_model_compare(model);
        }
        ranking_model_close(model);
    }
}

/* Deep enough for branches of branches to be split, evened out and joined, from either end. */
static void members_may_come_and_go_in_order(void **) {
    for (unsigned way = 0; way < 4; way++) {
        uint32_t count = (uint32_t)test_scale(way == 3 ? 5000 : 40000, way ? 1000000 : 10000000);
        ranking_model *model = ranking_model_open(way == 3 ? IDT_KEY_TEXT : IDT_KEY_NUMBER, count);
        for (unsigned phase = 0; phase < 3; phase++) {
            for (uint32_t i = 0; i < count; i++) {
                change(model, phase == 2 ? REMOVE : ADD, (way >> (phase == 2)) & 1 ? i : count - 1 - i, 1);
                if (i == count / 3 * 2)
                    ranking_model_compare(model);
            }
        }
        ranking_model_compare(model);
        assert_true(!model->ranking->tree.index && !model->ranking->tree.leaves.nodes);
        ranking_model_close(model);
    }
}

static void memory_follows_the_members(void **) {
    ranking_model *model = ranking_model_open(IDT_KEY_NUMBER, 20000);
    const idti_tree *tree = &model->ranking->tree;
    assert_true(sizeof *model->ranking <= 320);
    for (uint32_t i = 0; i < model->count; i++)
        change(model, SET, i, i % 10);
    assert_true(tree->leaves.capacity * sizeof(idti_leaf) + tree->index_slots * sizeof(idti_index_slot) <
                (size_t)45 * model->count);
    for (uint32_t i = 100; i < model->count; i++)
        change(model, REMOVE, i, 0);
    assert_true(tree->leaves.capacity < 20 && tree->index_slots < 1000);
    ranking_model_close(model);
}

static void a_failed_allocation_changes_nothing(void **) {
    for (uint32_t kind = IDT_KEY_NUMBER; kind <= IDT_KEY_TEXT; kind += 2) {
        ranking_model *model = ranking_model_open(kind, 4000);
        uint64_t random = test_seed(), failures = 0;
        for (unsigned step = 0; step < 40000; step++) {
            uint64_t choice = test_random(&random);
            for (long allowed = step < 15000 ? 0 : step % 8, status = 1; status; allowed++) {
                allocations_left = allowed;
                status = change_at_random(model, choice, step < 15000 ? 1 : 16) == IDT_ERR_MEMORY;
                allocations_left = -1;
                failures += (uint64_t)status;
                if ((status && (allowed || !kind) && failures % 8 == 0) || step == 39999)
                    ranking_model_compare(model);
            }
        }
        assert_true(failures > 50);
        ranking_model_close(model);
    }
    idt_ranking *ranking;
    allocations_left = 0;
    int status = idt_ranking_open(NULL, &ranking);
    allocations_left = -1;
    assert_fails(status, IDT_ERR_MEMORY, "out of memory");
}

static void edges_and_bad_arguments(void **) {
    idt_ranking *numbers, *texts;
    idt_ranking_options options = {sizeof options, .key_kind = 3};
    int bad = IDT_ERR_ARGUMENT;
    assert_fails(idt_ranking_open(&options, &texts), bad, "key_kind 3");
    assert_fails(idt_ranking_open(NULL, NULL), bad, "ranking is NULL");
    options.key_kind = IDT_KEY_TEXT;
    assert_ok(idt_ranking_open(NULL, &numbers));
    assert_ok(idt_ranking_open(&options, &texts));
    uint64_t keys[2];
    size_t lengths[2], count, rank;
    int64_t score;

    assert_ok(idt_ranking_set(numbers, UINT64_MAX, INT64_MIN));
    assert_ok(idt_ranking_add(numbers, 0, 0));
    assert_fails(idt_ranking_add(numbers, UINT64_MAX, -1), IDT_ERR_RANGE, "would overflow");
    assert_true(idt_ranking_score(numbers, UINT64_MAX, &score) == IDT_OK && score == INT64_MIN);
    assert_true(idt_ranking_page(numbers, 1, SIZE_MAX, keys, NULL, &count) == IDT_OK && count == 1);
    assert_true(idt_ranking_page(numbers, SIZE_MAX, SIZE_MAX, keys, NULL, &count) == IDT_OK && count == 0);
    assert_true(idt_ranking_page(numbers, 0, 0, NULL, NULL, &count) == IDT_OK && count == 0);
    assert_true(idt_ranking_around(numbers, 0, SIZE_MAX, keys, NULL, &count, &rank) == IDT_OK && count == 2);
    assert_fails(idt_ranking_rank(numbers, 5, &rank), IDT_ERR_NOT_FOUND, "not in the ranking");
    assert_fails(idt_ranking_remove(numbers, 5), IDT_ERR_NOT_FOUND, "not in the ranking");
    assert_fails(idt_ranking_around(numbers, 5, 2, keys, NULL, &count, &rank), IDT_ERR_NOT_FOUND, "not in");

    assert_ok(idt_ranking_set_key(texts, "a", 1, 1));
    assert_ok(idt_ranking_add_key(texts, "A longer key", 12, 1));
    assert_fails(idt_ranking_page_keys(texts, 0, 2, keys, 12, lengths, NULL, &count), IDT_ERR_BUFFER,
                 "13 bytes");
    assert_ok(idt_ranking_page_keys(texts, 0, 2, keys, 13, lengths, NULL, &count));
    assert_memory_equal(keys, "A longer keya", 13);

    assert_fails(idt_ranking_add(NULL, 1, 1), bad, "ranking is NULL");
    assert_fails(idt_ranking_add(texts, 1, 1), bad, "wrong key kind");
    assert_fails(idt_ranking_remove_key(numbers, "a", 1), bad, "wrong key kind");
    assert_fails(idt_ranking_add_key(texts, NULL, 0, 1), bad, "key is NULL");
    assert_fails(idt_ranking_add_key(texts, "a", IDT_KEY_MAX + 1, 1), bad, "at most 1024");
    assert_fails(idt_ranking_score_key(texts, "a", 1, NULL), bad, "score is NULL");
    assert_fails(idt_ranking_rank_key(texts, "a", 1, NULL), bad, "rank is NULL");
    assert_fails(idt_ranking_size(texts, NULL), bad, "size is NULL");
    assert_fails(idt_ranking_page(texts, 0, 2, keys, NULL, &count), bad, "wrong key kind");
    assert_fails(idt_ranking_page_keys(numbers, 0, 2, keys, 16, lengths, NULL, &count), bad,
                 "wrong key kind");
    assert_fails(idt_ranking_page(numbers, 0, 2, NULL, NULL, &count), bad, "keys is NULL");
    assert_fails(idt_ranking_page(numbers, 0, 2, keys, NULL, NULL), bad, "count is NULL");
    assert_fails(idt_ranking_page_keys(texts, 0, 2, keys, 16, NULL, NULL, &count), bad, "lengths is NULL");
    assert_fails(idt_ranking_around(numbers, 0, 2, keys, NULL, &count, NULL), bad, "offset is NULL");
    idt_ranking_close(numbers);
    idt_ranking_close(texts);
    idt_ranking_close(NULL);
}

enum {
    SHARED_MEMBERS = 3000,
    WRITERS = 2,
    THREADS = 6
};

typedef struct crowd {
    idt_ranking *ranking;
    uint64_t quota;
    atomic_uint short_of_quota;
    _Atomic int64_t added;
} crowd;

static void read_a_page(idt_ranking *ranking, size_t offset) {
    uint64_t keys[100];
    int64_t scores[100];
    size_t count;
    require(idt_ranking_page(ranking, offset, 100, keys, scores, &count) == IDT_OK);
    for (size_t i = 1; i < count; i++)
        require(scores[i - 1] > scores[i] || (scores[i - 1] == scores[i] && keys[i - 1] < keys[i]));
}

/* Nobody lets up until everybody has done the quota, so a starved thread would hang the test. */
static void read_or_write(void *context, size_t index) {
    crowd *shared = context;
    uint64_t random = test_seed() + index;
    for (uint64_t done = 1; shared->short_of_quota; done++) {
        uint64_t key = test_random(&random) % SHARED_MEMBERS;
        if (index < WRITERS) {
            require(idt_ranking_add(shared->ranking, key, 1) == IDT_OK);
            shared->added++;
        } else {
            read_a_page(shared->ranking, key);
        }
        if (done == shared->quota)
            shared->short_of_quota--;
    }
}

static void readers_and_writers_all_get_their_turns(void **) {
    crowd shared = {.quota = test_scale(3000, 1000000), .short_of_quota = THREADS};
    assert_ok(idt_ranking_open(NULL, &shared.ranking));
    test_threads(THREADS, read_or_write, &shared);
    for (uint64_t key = 0; key < SHARED_MEMBERS; key++) {
        int64_t score = 0;
        idt_ranking_score(shared.ranking, key, &score);
        shared.added -= score;
    }
    assert_int_equal(shared.added, 0);
    idt_ranking_close(shared.ranking);
}

static void a_forked_child_has_a_copy_unless_it_is_torn(void **) {
    ranking_model *model = ranking_model_open(IDT_KEY_NUMBER, 2);
    change(model, SET, 0, 5);
    for (int write = 0; write <= 1; write++) {
        pthread_mutex_lock(&model->ranking->feeding);
        idti_rwlock_enter(&model->ranking->lock, write);
        pid_t child = test_fork();
        if (!child) {
            for (int i = 0; i < 2; i++)
                require(idt_ranking_add(model->ranking, 0, 1) == (write ? IDT_ERR_FORKED : IDT_OK));
            require(idt_ranking_follow(model->ranking, NULL) == (write ? IDT_ERR_FORKED : IDT_OK));
            idt_ranking_close(model->ranking);
            _exit(0);
        }
        idti_rwlock_leave(&model->ranking->lock, write);
        pthread_mutex_unlock(&model->ranking->feeding);
        assert_int_equal(test_wait(child), 0);
    }
    ranking_model_compare(model);
    ranking_model_close(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_matches_a_sorted_model_while_it_grows_and_shrinks),
        cmocka_unit_test(members_may_come_and_go_in_order),
        cmocka_unit_test(memory_follows_the_members),
        cmocka_unit_test(a_failed_allocation_changes_nothing),
        cmocka_unit_test(edges_and_bad_arguments),
        cmocka_unit_test(readers_and_writers_all_get_their_turns),
        cmocka_unit_test(a_forked_child_has_a_copy_unless_it_is_torn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
