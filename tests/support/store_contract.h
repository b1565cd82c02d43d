/* What every store must do. Each test uses names of its own, so the database need not be empty. */
#ifndef IDT_TEST_STORE_CONTRACT_H
#define IDT_TEST_STORE_CONTRACT_H

#include "support/store_batches.h"

typedef struct store_subject {
    const char *name; /* for a server, as support/servers.h knows it */
    const char *url;
    int (*open)(const char *url, const idt_store_options *options, idt_store **store);
    int64_t highest_total; /* 0 means INT64_MAX */

    /* For store_faults_run. */
    const char *plain_url;     /* `url` without TLS, for the proxy; NULL if they are the same */
    const char *commit_marker; /* is in each request that commits, and in no other */
    const char *server;        /* to freeze and restart; NULL means `name` */
} store_subject;

/* Each returns the number of tests that failed. */
int store_contract_run(const store_subject *subject);
int store_lease_contract_run(const store_subject *subject);
/* Cut connections, a frozen server and a restart. */
int store_faults_run(const store_subject *subject);

/* Opens the subject with these options, which need no size; without a name it gets a new one. */
idt_store *store_subject_open(const store_subject *subject, idt_store_options options);

/* For a table of cmocka tests whose state is `subject`. */
#define subject_test(function) cmocka_unit_test_prestate(function, (void *)subject)

#endif
