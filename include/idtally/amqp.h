/* RabbitMQ between the counters and the final store. Link with -lidtally-amqp.
 *
 * Web hosts flush to a store that publishes, and relays elsewhere apply the messages to the final store.
 * Messages may be repeated and reordered on the way: the final store's ledger counts each once.
 *
 * The URL is amqp://[user:password@][host][:port][/vhost][?name=value&...]. The parameters:
 * - queue: default "idtally.<name>". It is declared, durable, unless it exists.
 * - exchange: publish there, split by key, in place of straight to the queue. A relay declares it as a
 *   consistent-hash exchange unless it exists, and binds its queue to it.
 * - cacert, cert, key: PEM files for amqps://, which checks the broker's certificate and name.
 */
#ifndef IDTALLY_AMQP_H
#define IDTALLY_AMQP_H

#include <idtally/store.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A store that publishes each batch as persistent messages, and succeeds once the broker has confirmed that
 * all of them are in a queue. It cannot be read. Of the options it uses the name, the key kind and the
 * time-out. */
int idt_amqp_open(const char *url, const idt_store_options *options, idt_store **store);

/* A relay has no thread: call idt_amqp_relay_step in a loop. Any number may consume one queue. It connects
 * in its first step and again after a failure. It does not cross fork. */
typedef struct idt_amqp_relay idt_amqp_relay;

typedef struct idt_amqp_relay_options {
    size_t size;
    uint32_t prefetch;   /* the most messages that the broker sends ahead; 1 to 65535, default 16 */
    uint32_t timeout_ms; /* for connecting, and for each answer of the broker; default 5000 */
} idt_amqp_relay_options;

/* `store` is the final store, which gives the name and the key kind. Close it after the relay. */
int idt_amqp_relay_open(const char *url, idt_store *store, const idt_amqp_relay_options *options,
                        idt_amqp_relay **relay);

/* The broker delivers again what has not been acknowledged. */
void idt_amqp_relay_close(idt_amqp_relay *relay);

enum {
    IDT_RELAY_IDLE = 0,     /* no message came */
    IDT_RELAY_APPLIED = 1,  /* a message is in the store, now or from before, and acknowledged */
    IDT_RELAY_SET_ASIDE = 2 /* a message is moved to "<queue>.aside"; idt_last_error says why */
};

/* Waits up to `wait_ms` for a message and deals with it. One that is malformed, too new, or of another name
 * or key kind is set aside. After a failure of the store or the broker nothing is lost: pause, and step
 * again. `outcome` gets IDT_RELAY_*, and may be NULL. Steps on one relay take turns. */
int idt_amqp_relay_step(idt_amqp_relay *relay, uint32_t wait_ms, uint32_t *outcome);

typedef struct idt_amqp_relay_stats {
    size_t size;          /* set by the caller */
    uint64_t applied;     /* messages, repeats included */
    uint64_t redelivered; /* messages that the broker had delivered before */
    uint64_t set_aside;
    uint64_t rejects;  /* deltas that the store recorded as rejects */
    uint64_t failures; /* steps */
} idt_amqp_relay_stats;

/* Does not wait for a step in progress. */
int idt_amqp_relay_get_stats(idt_amqp_relay *relay, idt_amqp_relay_stats *stats);

#ifdef __cplusplus
}
#endif
#endif
