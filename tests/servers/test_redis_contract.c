#include "support/redis_admin.h"

static int open_ranking(const char *url, const idt_store_options *options, idt_store **store) {
    return idt_redis_ranking_open(url, options, NULL, store);
}

int main(void) {
    static const char *const servers[] = {"redis", "valkey", "cluster"};
    int failed = 0;
    for (size_t i = 0; i < COUNT_OF(servers); i++) {
        store_subject subject = {.name = servers[i],
                                 .url = test_server_url(servers[i]),
                                 .open = idt_redis_open,
                                 .commit_marker = TEST_REDIS_APPLY_MARKER};
        if (!subject.url)
            continue;
        failed += store_contract_run(&subject);
        /* A cluster sends its clients past a single proxy; test_redis_cluster.c puts one before each node. */
        if (strcmp(subject.name, "cluster") != 0)
            failed += store_faults_run(&subject);
        subject.open = open_ranking;
        subject.highest_total = INT64_C(1) << 53;
        failed += store_contract_run(&subject);
    }
    return failed;
}
