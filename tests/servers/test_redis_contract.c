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
                                 .commit_marker = "\nlocal first_pair"};
        if (!subject.url)
            continue;
        failed += store_contract_run(&subject);
        subject.open = open_ranking;
        subject.highest_total = INT64_C(1) << 53;
        failed += store_contract_run(&subject);
    }
    return failed;
}
