/* A plain client beside the adaptor, for the throw-away RabbitMQ, and what the queue's tests share. */
#ifndef IDT_TEST_AMQP_ADMIN_H
#define IDT_TEST_AMQP_ADMIN_H

#include <idtally/amqp.h>

#include "adaptors/amqp/link.h"
#include "support/servers.h"
#include "support/store_contract.h"

/* A publishing store and a final store of one new name, whose queue has that name too. */
typedef struct test_queue {
    char name[32], url[300];
    const char *database; /* the final store's */
    idt_store *publisher, *final;
} test_queue;

/* `base` is the broker's URL or a proxy's, and `parameters` is "" or "name=value&...". A NULL `base` skips
 * the test. Closing deletes the queue. */
test_queue test_queue_open(const char *base, const char *parameters, idt_store_options options);
void test_queue_close(test_queue *queue);

/* A relay that has subscribed. */
idt_amqp_relay *test_relay_open(const char *url, idt_store *final, uint32_t prefetch);
idt_amqp_relay_stats test_relay_stats(idt_amqp_relay *relay);
/* Steps, through any failures, until a message is dealt with. Returns the outcome. */
uint32_t test_relay_next(idt_amqp_relay *relay);

/* Declares the queue with these arguments, unless they are NULL, and gives how many messages wait in it
 * undelivered. */
uint32_t test_amqp_declare(const char *queue, const amqp_table_t *arguments);
void test_amqp_declare_exchange(const char *exchange);
void test_amqp_delete(const char *queue);
void test_amqp_put(const char *queue, const void *body, size_t length);
/* Takes the next message, which must be there. */
amqp_message_t test_amqp_take(const char *queue);

#endif
