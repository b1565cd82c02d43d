#include "support/lease_suite.h"

#include "base/deadline.h"
#include "store/store.h"

enum {
    PATIENCE_MS = 60000
};

idt_store *lease_subject_open(const lease_subject *subject) {
    idt_store *store;
    require(subject->open(subject->url, &(idt_store_options){sizeof(idt_store_options), .timeout_ms = 20000},
                          &store) == IDT_OK);
    return store;
}

const char *fresh_label(void) {
    static char label[IDT_TYPEID_TEXT_SIZE];
    require(idt_typeid("test", label) == IDT_OK);
    return label;
}

static bool gets_through(store_link *link) {
    link->calls++;
    while (link->state == LINK_HUNG)
        test_sleep_us(1000);
    return link->state != LINK_DOWN;
}

static int reply(store_link *link, int status) {
    if (link->state == LINK_LOSES_REPLIES)
        return idt_set_error(IDT_ERR_STORE, "the reply was lost");
    return status == IDT_OK ? IDT_STORE_DONE : status;
}

static int link_down(void) {
    return idt_set_error(IDT_ERR_STORE, "the link is down");
}

static int link_apply(void *context, const idt_store_part *part, uint64_t *rejects) {
    store_link *link = context;
    return gets_through(link) ? reply(link, idt_store_apply_part(link->real, part, rejects)) : link_down();
}

static int link_take(void *context, idt_store_lease *lease) {
    store_link *link = context;
    return gets_through(link) ? reply(link, idti_store_lease_take(link->real, lease)) : link_down();
}

static int link_renew(void *context, const idt_store_lease *lease) {
    store_link *link = context;
    return gets_through(link) ? reply(link, idti_store_lease_renew(link->real, lease)) : link_down();
}

static int link_reserve(void *context, const char *name, uint64_t floor, uint64_t count, uint64_t *last) {
    store_link *link = context;
    return gets_through(link) ? reply(link, idti_store_reserve(link->real, name, floor, count, last))
                              : link_down();
}

static void link_close(void *context) {
    idt_store_close(((store_link *)context)->real);
}

idt_store *store_link_open(store_link *link, idt_store *real) {
    static const idt_store_functions functions = {
        sizeof functions,        .apply = link_apply, .lease_take = link_take, .lease_renew = link_renew,
        .reserve = link_reserve, .close = link_close, .abandon = link_close};
    *link = (store_link){.real = real};
    idt_store *store;
    require(idt_store_open(&functions, link, NULL, &store) == IDT_OK);
    return store;
}

idt_snowflake *lease_over_link(store_link *link, const lease_subject *subject, const char *pool,
                               uint32_t workers, uint32_t ttl_ms) {
    idt_store *store = store_link_open(link, lease_subject_open(subject));
    idt_lease_options options = {sizeof options, pool, .workers = workers, .ttl_ms = ttl_ms,
                                 .wait_ms = PATIENCE_MS};
    idt_snowflake *generator;
    require(idt_snowflake_open_leased(store, &options, NULL, &generator) == IDT_OK);
    idt_store_close(store);
    return generator;
}

static _Atomic int64_t shift_ms;

static uint64_t shifted_clock(void *context) {
    (void)context;
    return idti_read_ns(CLOCK_REALTIME) + (uint64_t)shift_ms * IDTI_NS_PER_MS;
}

void shift_clock(int64_t ms) {
    static bool installed;
    shift_ms = ms;
    if (!installed)
        idt_set_clock(shifted_clock, NULL);
    installed = true;
}

uint64_t await_id(idt_snowflake *generator) {
    uint64_t id, deadline = idti_deadline_in(PATIENCE_MS);
    for (int status; (status = idt_snowflake_next(generator, &id)) != IDT_OK; test_sleep_us(1000))
        require(status == IDT_ERR_LEASE && idti_monotonic_ns() < deadline);
    return id;
}

uint64_t await_stop(idt_snowflake *generator) {
    uint64_t id, last = 0, deadline = idti_deadline_in(PATIENCE_MS);
    int status;
    for (; (status = idt_snowflake_next(generator, &id)) == IDT_OK; test_sleep_us(1000)) {
        require(id > last && idti_monotonic_ns() < deadline);
        last = id;
    }
    require(status == IDT_ERR_LEASE);
    return last;
}

idt_lease_stats lease_stats(idt_snowflake *generator) {
    idt_lease_stats stats = {.size = sizeof stats};
    require(idt_lease_get_stats(generator, &stats) == IDT_OK);
    return stats;
}

static int ascending(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* A zero is the place of a number whose process was killed before it could write it. */
void assert_no_repeats(uint64_t *numbers, size_t count) {
    qsort(numbers, count, sizeof *numbers, ascending);
    for (size_t i = 1; i < count; i++)
        if (numbers[i] && numbers[i] == numbers[i - 1])
            fail_msg("%llu was given twice", (unsigned long long)numbers[i]);
}
