/* The handle around a table of functions. */
#include <idtally/flush.h>

#include <unistd.h>

#include "store/store.h"
#include "support/store_batches.h"

typedef struct puppet {
    int result;
    const char *message;
    int applies, closes, abandons, watched;
    idt_store_part last;
} puppet;

static int answer(const puppet *self) {
    return self->message ? idt_set_error(self->result, self->message) : self->result;
}

static int apply(void *context, const idt_store_part *part, uint64_t *rejects) {
    puppet *self = context;
    self->applies++;
    self->last = *part;
    *rejects += 2;
    return answer(self);
}

static int totals(void *context, const idt_store_read *read) {
    read->totals[0] = 9;
    return answer(context);
}

static int scan(void *context, idt_store_visit *visit, void *argument) {
    int status = visit(argument, &(idt_store_keys){.count = 1, .numbers = (uint64_t[]){1}}, (int64_t[]){1});
    return status ? status : answer(context);
}

static void count_close(void *context) {
    ((puppet *)context)->closes++;
}

static void count_abandon(void *context) {
    ((puppet *)context)->abandons++;
}

static const idt_store_functions functions = {.size = sizeof functions,
                                              .apply = apply,
                                              .totals = totals,
                                              .scan = scan,
                                              .close = count_close,
                                              .abandon = count_abandon};

static idt_store *open_puppet(puppet *self, uint32_t kind) {
    *self = (puppet){.result = IDT_STORE_DONE};
    idt_store *store;
    assert_ok(idt_store_open(&functions, self,
                             &(idt_store_options){sizeof(idt_store_options), .key_kind = kind}, &store));
    return store;
}

static void only_done_means_stored(void **) {
    puppet self;
    idt_store *store = open_puppet(&self, IDT_KEY_NUMBER);
    idt_counter *counter;
    int64_t pending;
    assert_ok(idt_counter_open(NULL, &counter));
    assert_ok(idt_counter_add(counter, 1, 5));
    self.result = 0;
    assert_fails(idt_counter_flush(counter, store), IDT_ERR_STORE, "returned 0, not IDT_STORE_DONE");
    self.result = 2;
    assert_fails(idt_counter_flush(counter, store), IDT_ERR_STORE, "returned 2");
    self.result = IDT_ERR_TIMEOUT;
    assert_fails(idt_counter_flush(counter, store), IDT_ERR_TIMEOUT, "apply function failed: timed out");
    self.message = "no route";
    assert_fails(idt_counter_flush(counter, store), IDT_ERR_TIMEOUT, "no route");
    assert_ok(idt_counter_pending(counter, 1, &pending));
    assert_int_equal(pending, 5);

    self.result = IDT_STORE_DONE;
    assert_fails(idt_counter_totals(counter, store, (uint64_t[]){1}, 1, &pending), IDT_ERR_UNSUPPORTED,
                 "included");
    assert_ok(idt_counter_flush(counter, store));
    assert_ok(idt_counter_close(counter));
    idt_store_close(store);
}

static void bad_options_and_tables_are_refused(void **) {
    idt_store *store;
    assert_fails(idt_store_open(&functions, NULL, NULL, NULL), IDT_ERR_ARGUMENT, "store is NULL");
    assert_fails(idt_store_open(NULL, NULL, NULL, &store), IDT_ERR_ARGUMENT, "apply");
    idt_store_options options = {.size = sizeof options, .key_kind = 3};
    assert_fails(idt_store_open(&functions, NULL, &options, &store), IDT_ERR_ARGUMENT, "key_kind 3");
    const char *names[] = {"",   "_rejects", "a b",
                           "a'", "é",        "a2345678901234567890123456789012345678901234567890123456"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        options = (idt_store_options){.size = sizeof options, .name = names[i]};
        assert_fails(idt_store_open(&functions, NULL, &options, &store), IDT_ERR_ARGUMENT, "the name");
        assert_null(store);
    }

    options.name = "likes:2026-09.a_B";
    options.size = offsetof(idt_store_options, lock_timeout_ms);
    idt_store_functions shorter = functions;
    shorter.size = offsetof(idt_store_functions, totals);
    assert_ok(idt_store_open(&shorter, NULL, &options, &store));
    assert_string_equal(idt_store_name(store), options.name);
    int64_t total;
    idt_store_reject reject;
    size_t count;
    assert_fails(idt_store_totals(store, (uint64_t[]){1}, 1, &total), IDT_ERR_UNSUPPORTED, "no totals");
    assert_fails(idt_store_rejects(store, 0, &reject, 1, &count), IDT_ERR_UNSUPPORTED, "no rejects");
    idt_store_close(store);
}

static int return_argument(void *result, const idt_store_keys *keys, const int64_t *totals) {
    (void)keys, (void)totals;
    return *(int *)result;
}

static void bad_arguments_never_reach_the_store(void **) {
    puppet self;
    idt_store *store = open_puppet(&self, IDT_KEY_UUID);
    int64_t total;
    size_t count;
    idt_store_reject reject;
    const void *key = "0123456789abcdef";
    assert_string_equal(idt_store_name(store), "views");
    assert_int_equal(idt_store_key_kind(store), IDT_KEY_UUID);
    assert_fails(idt_store_apply(store, NULL), IDT_ERR_ARGUMENT, "batch is NULL");
    assert_fails(idt_store_totals(NULL, NULL, 0, NULL), IDT_ERR_ARGUMENT, "store is NULL");
    assert_fails(idt_store_totals(store, (uint64_t[]){1}, 1, &total), IDT_ERR_ARGUMENT, "wrong key kind");
    assert_fails(idt_store_totals_keys(store, &key, (size_t[]){15}, 1, &total), IDT_ERR_ARGUMENT, "16 bytes");
    assert_fails(idt_store_totals_keys(store, &key, (size_t[]){16}, 1, NULL), IDT_ERR_ARGUMENT, "totals");
    assert_ok(idt_store_totals_keys(store, NULL, NULL, 0, NULL));
    assert_fails(idt_store_scan(store, NULL, NULL), IDT_ERR_ARGUMENT, "visit");
    assert_fails(idt_store_rejects(store, 0, &reject, 0, &count), IDT_ERR_BUFFER, "capacity");
    assert_fails(idt_store_remove_rejects(store, NULL, 1), IDT_ERR_ARGUMENT, "rejects");
    assert_int_equal(idt_store_scan(store, return_argument, &(int){IDT_STORE_DONE}), IDT_STORE_DONE);
    assert_ok(idt_store_scan(store, return_argument, &(int){IDT_OK}));

    void *context;
    assert_ok(idt_store_context(store, &functions, &context));
    assert_ptr_equal(context, &self);
    assert_fails(idt_store_context(store, &(idt_store_functions){}, &context), IDT_ERR_ARGUMENT,
                 "another kind");
    idt_store_close(store);
    idt_store_close(NULL);
    assert_null(idt_store_name(NULL));
}

static void a_relays_part_is_checked(void **) {
    puppet self;
    idt_store *store = open_puppet(&self, IDT_KEY_NUMBER);
    const idt_store_part good = {.size = sizeof good,
                                 .sequence = 1,
                                 .index = 1,
                                 .parts = 2,
                                 .keys = {.count = 2, .numbers = (uint64_t[]){1, 2}},
                                 .deltas = (int64_t[]){1, 1}};
    idt_store_part bad[] = {good, good, good, good, good, good, good};
    bad[0].index = 2;
    bad[1].sequence = 0;
    bad[2].keys.numbers = (uint64_t[]){2, 2};
    bad[3].deltas = NULL;
    bad[4].name = "likes";
    bad[5].key_kind = IDT_KEY_TEXT;
    bad[6].keys.numbers = NULL;
    const char *causes[] = {"no part 2", "sequence", "ascend", "deltas", "likes", "key kind", "keys is NULL"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_fails(idt_store_apply_part(store, &bad[i], NULL), IDT_ERR_ARGUMENT, causes[i]);
    assert_int_equal(self.applies, 0);
    uint64_t rejects = 99;
    assert_ok(idt_store_apply_part(store, &good, &rejects));
    assert_int_equal(rejects, 2);
    assert_string_equal(self.last.name, "");
    idt_store_close(store);
}

static void count_watched(void *context, const idt_store_part *part) {
    ((puppet *)context)->watched += (int)part->keys.count;
}

static void watchers_hear_of_successes_and_the_last_release_closes(void **) {
    puppet self;
    idt_store *store = open_puppet(&self, IDT_KEY_TEXT);
    idti_store_watcher watcher = {.applied = count_watched, .context = &self};
    assert_ok(idti_store_watch(store, &watcher));
    assert_ok(test_apply_one(store, 1, 1));
    self.result = IDT_ERR_STORE;
    assert_int_equal(test_apply_one(store, 1, 1), IDT_ERR_STORE);
    self.result = IDT_STORE_DONE;
    idti_store_unwatch(store, &watcher);
    assert_ok(test_apply_one(store, 1, 1));
    assert_int_equal(self.watched, 1);

    pid_t child = test_fork();
    if (!child) {
        idt_store_close(store);
        _exit(self.closes != 0 || self.abandons != 1);
    }
    assert_int_equal(test_wait(child), 0);
    idti_store_retain(store);
    idt_store_close(store);
    assert_int_equal(self.closes, 0);
    idti_store_release(store);
    assert_int_equal(self.closes, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_done_means_stored),
        cmocka_unit_test(bad_options_and_tables_are_refused),
        cmocka_unit_test(bad_arguments_never_reach_the_store),
        cmocka_unit_test(a_relays_part_is_checked),
        cmocka_unit_test(watchers_hear_of_successes_and_the_last_release_closes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
