#include "support/test.h"

#include <pthread.h>
#include <unistd.h>

#include <openssl/crypto.h>
#include <openssl/err.h>

#include <idtally/sealed.h>

#include "support/short_ids.h"

/* Three keys, the newest first. */
static const uint8_t keys[] = "0123456789abcdefghijklmnopqrstuv"
                              "the key that we used last spring"
                              "the very first key of this site.";

/* Through OpenSSL's allocator hooks: which of its blocks hold a key, and whether it may have more. */
static _Atomic size_t keys_freed;
static _Atomic bool refuse_memory;
static bool look_for_keys;
static thread_local pthread_barrier_t *meet_in_allocation;

typedef struct allocation {
    size_t size;
    struct allocation *earlier;
    uint8_t bytes[];
} allocation;
static allocation *recent; /* made while look_for_keys is set, and not yet freed */

static bool holds_a_key(const allocation *block) {
    return memmem(block->bytes, block->size, keys, IDT_SEALER_KEY_SIZE / 2) != NULL;
}

static void *allocate(size_t size, const char *file, int line) {
    (void)file, (void)line;
    if (meet_in_allocation)
        pthread_barrier_wait(meet_in_allocation);
    meet_in_allocation = NULL;
    allocation *block = refuse_memory ? NULL : calloc(1, sizeof *block + size);
    if (!block)
        return NULL;
    block->size = size;
    if (look_for_keys)
        block->earlier = recent, recent = block;
    return block->bytes;
}

static void release(void *memory, const char *file, int line) {
    (void)file, (void)line;
    if (!memory)
        return;
    allocation *block = (allocation *)memory - 1, **link = &recent;
    keys_freed += holds_a_key(block);
    while (*link && *link != block)
        link = &(*link)->earlier;
    if (*link)
        *link = block->earlier;
    free(block);
}

static void *reallocate(void *memory, size_t size, const char *file, int line) {
    void *moved = allocate(size, file, line);
    if (moved && memory) {
        size_t old_size = ((allocation *)memory - 1)->size;
        memcpy(moved, memory, old_size < size ? old_size : size);
        release(memory, file, line);
    }
    return moved;
}

static size_t keys_held(void) {
    size_t count = 0;
    for (const allocation *block = recent; block; block = block->earlier)
        count += holds_a_key(block);
    return count;
}

static idt_sealer *open_sealer(const char *prefix, size_t first_key, size_t key_count) {
    idt_sealer *sealer;
    assert_ok(idt_sealer_open(prefix, keys + first_key * IDT_SEALER_KEY_SIZE, key_count, &sealer));
    return sealer;
}

/* Worked out with the openssl command, from the format in docs/short-ids.md. */
static void the_format_never_changes(void **) {
    idt_sealer *sealer = open_sealer("order", 0, 1);
    char text[IDT_SEALED_SIZE];
    assert_ok(idt_seal(sealer, 1042, text));
    assert_string_equal(text, "order_7kxyey9phzcm7hccrfcpfkp1t0");
    idt_sealer_close(sealer);
}

static void every_changed_character_is_refused(void **) {
    idt_sealer *sealer = open_sealer("a", 0, 3);
    char text[IDT_SEALED_SIZE];
    uint64_t number;
    assert_ok(idt_seal(sealer, 7, text));
    size_t length = strlen(text);
    for (size_t place = 0; place < length; place++) {
        for (int change = 1; change < 256; change++) {
            text[place] = (char)(text[place] ^ change);
            assert_int_equal(idt_unseal(sealer, text, length, &number, NULL), IDT_ERR_PARSE);
            text[place] = (char)(text[place] ^ change);
        }
        assert_int_equal(idt_unseal(sealer, text, place, &number, NULL), IDT_ERR_PARSE);
    }
    idt_sealer_close(sealer);
}

static void an_id_does_not_open_under_another_prefix(void **) {
    idt_sealer *users = open_sealer("user", 0, 1), *posts = open_sealer("post", 0, 1);
    char text[IDT_SEALED_SIZE], renamed[IDT_SEALED_SIZE];
    uint64_t number;
    assert_ok(idt_seal(users, 7, text));
    assert_fails(idt_unseal(posts, text, 31, &number, NULL), IDT_ERR_PARSE, "prefix");
    snprintf(renamed, sizeof renamed, "post%s", text + 4);
    assert_fails(idt_unseal(posts, renamed, 31, &number, NULL), IDT_ERR_PARSE, "none of the keys");
    idt_sealer_close(users);
    idt_sealer_close(posts);
}

static void old_ids_open_until_their_key_is_dropped(void **) {
    idt_sealer *first = open_sealer("", 2, 1), *rotated = open_sealer("", 0, 3),
               *pruned = open_sealer("", 0, 2);
    char old[IDT_SEALED_SIZE], fresh[IDT_SEALED_SIZE];
    uint64_t number;
    size_t key_index;
    assert_ok(idt_seal(first, UINT64_MAX, old));
    assert_ok(idt_unseal(rotated, old, 26, &number, &key_index));
    assert_true(number == UINT64_MAX && key_index == 2);
    assert_ok(idt_seal(rotated, number, fresh));
    assert_ok(idt_unseal(pruned, fresh, 26, &number, &key_index));
    assert_true(number == UINT64_MAX && key_index == 0);
    assert_fails(idt_unseal(pruned, old, 26, &number, NULL), IDT_ERR_PARSE, "none of the keys");
    assert_fails(idt_unseal(first, fresh, 26, &number, NULL), IDT_ERR_PARSE, "none of the keys");
    idt_sealer_close(first);
    idt_sealer_close(rotated);
    idt_sealer_close(pruned);
}

static void round_trips(void *sealer, size_t thread) {
    uint64_t seed = test_seed() + thread;
    for (uint64_t i = test_scale(2000, 200000); i--;) {
        char text[IDT_SEALED_SIZE];
        uint64_t number = random_number(&seed, 2), back;
        require(idt_seal(sealer, number, text) == IDT_OK);
        require(idt_unseal(sealer, text, strlen(text), &back, NULL) == IDT_OK && back == number);
    }
}

static pthread_barrier_t all_inside;

/* Each thread stops in its first seal until all are in theirs, which is more than a sealer has slots for. */
static void round_trips_together(void *sealer, size_t thread) {
    ERR_clear_error(); /* makes OpenSSL allocate for this thread now */
    meet_in_allocation = &all_inside;
    round_trips(sealer, thread);
}

static void threads_and_children_share_a_sealer(void **) {
    idt_sealer *sealer = open_sealer("post", 0, 2);
    pthread_barrier_init(&all_inside, NULL, 70);
    test_threads(70, round_trips_together, sealer);
    pid_t child = test_fork();
    if (child == 0) {
        round_trips(sealer, 0);
        _exit(0);
    }
    assert_int_equal(test_wait(child), 0);
    idt_sealer_close(sealer);
}

static void close_wipes_the_keys(void **) {
    look_for_keys = true;
    idt_sealer *sealer = open_sealer("post", 0, 1);
    round_trips(sealer, 0);
    size_t held = keys_held();
    idt_sealer_close(sealer);
    look_for_keys = false;
    if (!held)
        skip(); /* without AES instructions, OpenSSL keeps the key in a form of its own */
    assert_int_equal(keys_held() + keys_freed, 0);
}

static void a_failure_of_openssl_leaves_the_sealer_usable(void **) {
    idt_sealer *sealer = open_sealer("post", 0, 1), *other;
    char text[IDT_SEALED_SIZE];
    refuse_memory = true;
    int opened = idt_sealer_open("post", keys, 1, &other), sealed = idt_seal(sealer, 1, text);
    refuse_memory = false;
    assert_fails(opened, IDT_ERR_RANDOM, "OpenSSL");
    assert_fails(sealed, IDT_ERR_RANDOM, "OpenSSL");
    assert_string_equal(text, "");
    assert_ok(idt_seal(sealer, 1, text));
    idt_sealer_close(sealer);
}

static void bad_arguments_name_their_cause(void **) {
    idt_sealer *sealer;
    assert_fails(idt_sealer_open("Post", keys, 1, &sealer), IDT_ERR_ARGUMENT, "prefix");
    assert_fails(idt_sealer_open(NULL, keys, 1, &sealer), IDT_ERR_ARGUMENT, "prefix");
    assert_fails(idt_sealer_open("post", NULL, 1, &sealer), IDT_ERR_ARGUMENT, "keys is NULL");
    assert_fails(idt_sealer_open("post", keys, 0, &sealer), IDT_ERR_ARGUMENT, "key_count");
    assert_fails(idt_sealer_open("post", keys, 32, &sealer), IDT_ERR_ARGUMENT, "1 to 16 keys");
    assert_fails(idt_sealer_open("post", (uint8_t[32]){}, 1, &sealer), IDT_ERR_ARGUMENT, "all zeros");
    assert_fails(idt_seal(sealer, 1, (char[91]){}), IDT_ERR_ARGUMENT, "sealer is NULL");
    assert_fails(idt_unseal(sealer, "", 0, &(uint64_t){0}, NULL), IDT_ERR_ARGUMENT, "sealer is NULL");
    idt_sealer_close(NULL);
}

int main(void) {
    require(CRYPTO_set_mem_functions(allocate, reallocate, release));
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_format_never_changes),
        cmocka_unit_test(every_changed_character_is_refused),
        cmocka_unit_test(an_id_does_not_open_under_another_prefix),
        cmocka_unit_test(old_ids_open_until_their_key_is_dropped),
        cmocka_unit_test(threads_and_children_share_a_sealer),
        cmocka_unit_test(close_wipes_the_keys),
        cmocka_unit_test(a_failure_of_openssl_leaves_the_sealer_usable),
        cmocka_unit_test(bad_arguments_name_their_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
