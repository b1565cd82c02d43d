/* Making UUIDs, ULIDs and prefixed IDs, and looking inside them. */
#include <pthread.h>
#include <uuid/uuid.h>

#include "id/loops.h"

static const uint64_t some_ms = 1718150400000;
static uint8_t timed_id[16];
static uint64_t found_ms;

LOOP(libuuid_random, 1, uuid_generate_random(id))
LOOP(libuuid_sha1, 1, uuid_generate_sha1(id, samples.ids[0], samples.uuids[n], 36))
LOOP(libuuid_md5, 1, uuid_generate_md5(id, samples.ids[0], samples.uuids[n], 36))

LOOP_OK(uuid4_text, 1, idt_uuid4_text(text))
LOOP_OK(uuid4_text_many, BATCH, idt_uuid4_text_many(BATCH, '\n', text, sizeof text, NULL))
LOOP_OK(uuid7_text, 1, idt_uuid7_text(text))
LOOP_OK(uuid7_text_many, BATCH, idt_uuid7_text_many(BATCH, '\n', text, sizeof text, NULL))
LOOP_OK(uuid7_at, 1, idt_uuid7_at(some_ms + n, id))
LOOP_OK(uuid7_floor, 1, idt_uuid7_floor(some_ms + n, id))
LOOP_OK(uuid7_ceiling, 1, idt_uuid7_ceiling(some_ms + n, id))
LOOP(uuid7_at_refused, 1, bench_check(idt_uuid7_at(UINT64_MAX - n, id) == IDT_ERR_RANGE))
LOOP_OK(uuid5, 1, idt_uuid5(samples.ids[0], samples.uuids[n], 36, id))
LOOP_OK(uuid3, 1, idt_uuid3(samples.ids[0], samples.uuids[n], 36, id))
LOOP_OK(uuid_namespace, 1, idt_uuid_namespace("url", id))
LOOP(uuid_time_inside, 1, bench_check(idt_uuid_time(timed_id, &found_ms) == IDT_OK && found_ms == some_ms))
LOOP(uuid_version, 1, bench_check(idt_uuid_version(samples.ids[n]) == 4))
LOOP(uuid_nil, 1, idt_uuid_nil(id), bench_check(idt_uuid_is_nil(id)))
LOOP(uuid_max, 1, idt_uuid_max(id), bench_check(idt_uuid_is_max(id)))
LOOP(uuid_guid, 1, idt_uuid_to_guid(samples.ids[n], id), idt_uuid_from_guid(id, id),
     bench_check(id[0] == samples.ids[n][0]))

LOOP_OK(ulid, 1, idt_ulid(id))
LOOP_OK(ulid_many, BATCH, idt_ulid_many(id, BATCH))
LOOP_OK(ulid_text, 1, idt_ulid_text(text))
LOOP_OK(ulid_text_many, BATCH, idt_ulid_text_many(BATCH, '\n', text, sizeof text, NULL))
LOOP_OK(ulid_at, 1, idt_ulid_at(some_ms + n, id))
LOOP_OK(ulid_floor, 1, idt_ulid_floor(some_ms + n, id))
LOOP_OK(ulid_ceiling, 1, idt_ulid_ceiling(some_ms + n, id))
LOOP(ulid_time, 1, bench_check(idt_ulid_time(timed_id, &found_ms) == IDT_OK && found_ms == some_ms))

LOOP_OK(typeid_one, 1, idt_typeid("post", text))
LOOP_OK(typeid_many, BATCH, idt_typeid_many("post", BATCH, '\n', text, sizeof text, NULL))
LOOP_OK(prefixed_ulid, 1, idt_prefixed_ulid("post", text))
LOOP_OK(prefixed_ulid_many, BATCH, idt_prefixed_ulid_many("post", BATCH, '\n', text, sizeof text, NULL))

static void *make_first_id(void *wanted) {
    bench_check(!wanted || idt_uuid7((uint8_t[16]){}) == IDT_OK);
    return NULL;
}

static void run_thread(void *wants_id) {
    pthread_t thread;
    bench_check(pthread_create(&thread, NULL, make_first_id, wants_id) == 0 &&
                pthread_join(thread, NULL) == 0);
}

LOOP(thread_with_id, 1, run_thread(id))
LOOP(thread_without_id, 1, run_thread(NULL))
LOOP(reseed, 1, bench_check(idt_reseed() == IDT_OK && idt_uuid4(id) == IDT_OK))
LOOP(set_clock, 1, idt_set_clock(NULL, NULL))
LOOP(set_random, 1, idt_set_random(NULL, NULL))

static uint64_t counted_time(void *now_ns) {
    return *(uint64_t *)now_ns += 100;
}

static int counted_bytes(void *calls, void *bytes, size_t length) {
    memset(bytes, (uint8_t)++*(uint64_t *)calls, length);
    return 1;
}

LOOP(uuid7_of_counted_time, 1,
     bench_check(idt_uuid7(id) == IDT_OK && idt_uuid_time(id, &found_ms) == IDT_OK &&
                 found_ms - some_ms < 1000000))
LOOP(uuid4_of_counted_bytes, 1, bench_check(idt_uuid4(id) == IDT_OK && id[0] == id[1]))

static void measure_replaced_sources(void) {
    idt_clock_function *clock = counted_time;
    idt_random_function *fill = counted_bytes;
    idt_set_clock(clock, &(uint64_t){some_ms * 1000000});
    measure("source/uuid7 with a given clock", uuid7_of_counted_time, 1, NO_PEER, 0);
    idt_set_clock(NULL, NULL);
    idt_set_random(fill, &(uint64_t){});
    measure("source/uuid4 with given bytes", uuid4_of_counted_bytes, 1, NO_PEER, 0);
    idt_set_random(NULL, NULL);
}

static void measure_generator(const char *name, loop_function *run, bench_subject peer, double target) {
    static const unsigned threads[] = {1, 2, 64};
    /* Every round has new threads, so give each enough to do. A thread's first ID has a row of its own. */
    uint64_t step = bench_scale(1, 32768);
    for (size_t i = 0; i < 3; i++)
        measure_threads(name, subject_of(NULL, run, NULL), step, peer, i ? 0 : target, threads[i]);
}

int main(int argc, char **argv) {
    bench_start(argc, argv);
    make_samples();
    bench_check(idt_uuid7_at(some_ms, timed_id) == IDT_OK);
    const bench_subject clock = bench_clock_gettime, libuuid = subject_of("libuuid", libuuid_random, NULL);

    measure("uuid4/generate", uuid4, 1, libuuid, 0);
    measure_generator("uuid4/generate", uuid4, NO_PEER, 0);
    measure("uuid4/generate/batch", uuid4_many, BATCH, libuuid, 0);
    measure("uuid4/text", uuid4_text, 1, libuuid, 0);
    measure("uuid4/text/batch", uuid4_text_many, BATCH, libuuid, 0);
    measure_latency("uuid4/latency", uuid4, NULL, 0);

    measure_generator("uuid7/generate", uuid7, clock, 1);
    measure("uuid7/generate/batch", uuid7_many, BATCH, clock, 0);
    measure("uuid7/text", uuid7_text, 1, clock, 0);
    measure("uuid7/text/batch", uuid7_text_many, BATCH, clock, 0);
    measure_latency("uuid7/latency", uuid7, NULL, 0);
    measure("uuid7/a thread for one ID", thread_with_id, 1,
            subject_of("the thread alone", thread_without_id, NULL), 0);
    measure("uuid7/at", uuid7_at, 1, NO_PEER, 0);
    measure("uuid7/at/refused", uuid7_at_refused, 1, NO_PEER, 0);
    measure("uuid7/floor", uuid7_floor, 1, NO_PEER, 0);
    measure("uuid7/ceiling", uuid7_ceiling, 1, NO_PEER, 0);

    measure("uuid5/36 bytes", uuid5, 1, subject_of("libuuid", libuuid_sha1, NULL), 0);
    measure("uuid3/36 bytes", uuid3, 1, subject_of("libuuid", libuuid_md5, NULL), 0);
    measure("uuid/namespace", uuid_namespace, 1, NO_PEER, 0);
    measure("uuid/time", uuid_time_inside, 1, NO_PEER, 0);
    measure("uuid/version", uuid_version, 1, NO_PEER, 0);
    measure("uuid/nil+is_nil", uuid_nil, 1, NO_PEER, 0);
    measure("uuid/max+is_max", uuid_max, 1, NO_PEER, 0);
    measure("uuid/to_guid+from_guid", uuid_guid, 1, NO_PEER, 0);

    measure_generator("ulid/generate", ulid, clock, 1.7);
    measure("ulid/generate/batch", ulid_many, BATCH, clock, 0);
    measure("ulid/text", ulid_text, 1, clock, 0);
    measure("ulid/text/batch", ulid_text_many, BATCH, clock, 0);
    measure_latency("ulid/latency", ulid, NULL, 0);
    measure("ulid/at", ulid_at, 1, NO_PEER, 0);
    measure("ulid/floor", ulid_floor, 1, NO_PEER, 0);
    measure("ulid/ceiling", ulid_ceiling, 1, NO_PEER, 0);
    measure("ulid/time", ulid_time, 1, NO_PEER, 0);

    measure_generator("typeid/generate", typeid_one, clock, 0);
    measure("typeid/generate/batch", typeid_many, BATCH, clock, 0);
    measure_latency("typeid/latency", typeid_one, NULL, 0);
    measure("prefixed_ulid/generate", prefixed_ulid, 1, clock, 0);
    measure("prefixed_ulid/generate/batch", prefixed_ulid_many, BATCH, clock, 0);

    measure("source/reseed+uuid4", reseed, 1, NO_PEER, 0);
    measure("source/set_clock", set_clock, 1, NO_PEER, 0);
    measure("source/set_random", set_random, 1, NO_PEER, 0);
    measure_replaced_sources();
    return bench_finish();
}
