#include <idtally/sealed.h>

#include "harness/bench.h"

enum {
    LENGTH = sizeof "order_" - 1 + 26
};

static const uint8_t keys[3][IDT_SEALER_KEY_SIZE] = {{1}, {2}, {3}};

typedef struct sealed_case {
    idt_sealer *sealer;
    char text[IDT_SEALED_SIZE];
    int status;
} sealed_case;

static idt_sealer *open_sealer(size_t first_key, size_t key_count) {
    idt_sealer *sealer;
    bench_check(idt_sealer_open("order", (const uint8_t *)(keys + first_key), key_count, &sealer) == IDT_OK);
    return sealer;
}

static void open_close(void *state, uint64_t count, unsigned thread) {
    (void)state, (void)thread;
    for (uint64_t i = 0; i < count; i++)
        idt_sealer_close(open_sealer(0, 1));
}

static void seal(void *sealer, uint64_t count, unsigned thread) {
    (void)thread;
    char text[IDT_SEALED_SIZE];
    for (uint64_t i = 0; i < count; i++)
        bench_check(idt_seal(sealer, i, text) == IDT_OK && text[LENGTH] == '\0');
}

static void unseal(void *state, uint64_t count, unsigned thread) {
    (void)thread;
    const sealed_case *given = state;
    for (uint64_t i = 0, number = 1042; i < count; i++)
        bench_check(idt_unseal(given->sealer, given->text, LENGTH, &number, NULL) == given->status &&
                    number == 1042);
}

static void measure_unseal(const char *name, idt_sealer *sealer, size_t sealing_key, int status,
                           unsigned threads) {
    sealed_case given = {.sealer = sealer, .status = status};
    idt_sealer *maker = open_sealer(sealing_key, 1);
    bench_check(idt_seal(maker, 1042, given.text) == IDT_OK);
    idt_sealer_close(maker);
    bench_measure(
        &(bench_row){.name = name, .ours = {.run = unseal, .argument = &given}, .threads = threads});
}

int main(int argc, char **argv) {
    bench_start(argc, argv);
    idt_sealer *sealer = open_sealer(0, 2);
    static const unsigned thread_counts[] = {1, 2, 64};
    for (size_t i = 0; i < 3; i++) {
        bench_measure(&(bench_row){
            .name = "sealed/seal", .ours = {.run = seal, .argument = sealer}, .threads = thread_counts[i]});
        measure_unseal("sealed/unseal", sealer, 0, IDT_OK, thread_counts[i]);
    }
    measure_unseal("sealed/unseal/second key", sealer, 1, IDT_OK, 0);
    measure_unseal("sealed/unseal/refused", sealer, 2, IDT_ERR_PARSE, 0);
    bench_measure(&(bench_row){.name = "sealed/open+close", .ours.run = open_close});
    idt_sealer_close(sealer);
    return bench_finish();
}
