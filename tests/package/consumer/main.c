/* A user's program, valid as C and as C++: mints five kinds of ID and counts views into SQLite. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <idtally.h>
#include <idtally/sqlite.h>

static void check(int status) {
    if (status != IDT_OK) {
        fprintf(stderr, "%s: %s\n", idt_strerror(status), idt_last_error());
        exit(1);
    }
}

static void mint(void) {
    uint8_t id[16];
    char text[IDT_SQIDS_SIZE];
    check(idt_uuid7(id));
    idt_uuid_format(id, text);
    printf("uuid7 %s\n", text);

    check(idt_ulid(id));
    idt_ulid_format(id, text);
    printf("ulid %s\n", text);

    check(idt_typeid("post", text));
    printf("typeid %s\n", text);

    idt_snowflake_options options;
    memset(&options, 0, sizeof options);
    options.size = sizeof options;
    options.path = "snowflake.state";
    idt_snowflake *generator;
    uint64_t number;
    check(idt_snowflake_open(1, &options, &generator));
    check(idt_snowflake_next(generator, &number));
    idt_snowflake_close(generator);
    printf("snowflake %" PRIu64 "\n", number);

    const uint64_t numbers[] = {1, 2, 3};
    idt_sqids *sqids;
    check(idt_sqids_open(NULL, &sqids));
    check(idt_sqids_encode(sqids, numbers, 3, text, sizeof text, NULL));
    idt_sqids_close(sqids);
    printf("sqids %s\n", text);
}

static void count(void) {
    idt_counter *counter;
    idt_store *store;
    idt_flusher *flusher;
    check(idt_counter_open(NULL, &counter));
    check(idt_sqlite_open("views.db", NULL, &store));
    check(idt_flusher_start(counter, store, NULL, &flusher));
    for (uint64_t view = 0; view < 30000; view++)
        check(idt_counter_add(counter, view % 3, 1));
    check(idt_flusher_stop(flusher));
    idt_store_close(store);
    check(idt_counter_close(counter));
}

int main(void) {
    mint();
    count();
    return 0;
}
