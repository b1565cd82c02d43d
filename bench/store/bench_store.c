/* What the handle adds to a custom store's functions. */
#include <idtally.h>

#include "harness/bench.h"

enum {
    KEYS = 1000
};

static int apply(void *sum, const idt_store_part *part, uint64_t *rejects) {
    (void)rejects;
    *(int64_t *)sum += part->deltas[part->keys.count - 1];
    return IDT_STORE_DONE;
}

static const idt_store_functions functions = {.size = sizeof functions, .apply = apply};
static int64_t sum;

static void open_and_close(void *state, uint64_t count, unsigned thread) {
    (void)state, (void)thread;
    for (idt_store *store; count--; idt_store_close(store))
        bench_check(idt_store_open(&functions, &sum, NULL, &store) == IDT_OK);
}

static void describe(void *store, uint64_t count, unsigned thread) {
    (void)thread;
    for (void *context; count--;)
        bench_check(*idt_store_name(store) == 'v' && idt_store_key_kind(store) == IDT_KEY_NUMBER &&
                    idt_store_context(store, &functions, &context) == IDT_OK && context == &sum);
}

static void apply_part(void *store, uint64_t count, unsigned thread) {
    (void)thread;
    uint64_t keys[KEYS];
    int64_t deltas[KEYS], expected = sum + (int64_t)count;
    for (size_t i = 0; i < KEYS; i++) {
        keys[i] = i;
        deltas[i] = 1;
    }
    idt_store_part part = {.size = sizeof part,
                           .sequence = 1,
                           .parts = 1,
                           .keys = {.count = KEYS, .numbers = keys},
                           .deltas = deltas};
    while (count--)
        bench_check(idt_store_apply_part(store, &part, NULL) == IDT_OK);
    bench_check(sum == expected);
}

static void read_unsupported(void *store, uint64_t count, unsigned thread) {
    (void)thread;
    for (int64_t total; count--;)
        bench_check(idt_store_totals(store, (uint64_t[]){1}, 1, &total) == IDT_ERR_UNSUPPORTED);
}

int main(int argc, char **argv) {
    bench_start(argc, argv);
    idt_store *store;
    bench_check(idt_store_open(&functions, &sum, NULL, &store) == IDT_OK);
    bench_measure(&(bench_row){"store/open+close", .ours.run = open_and_close});
    bench_measure(&(bench_row){"store/name+key_kind+context", .ours = {.run = describe, .argument = store}});
    bench_measure(&(bench_row){"store/apply_part/1k-keys", .ours = {.run = apply_part, .argument = store}});
    bench_measure(
        &(bench_row){"store/totals/unsupported", .ours = {.run = read_unsupported, .argument = store}});
    idt_store_close(store);
    return bench_finish();
}
