/* An OpenSSL cipher context may serve one thread at a time, and making one costs far more than a block. So a
 * sealer keeps a master context for each key, which is only ever copied, and slots that hold the copies.
 *
 * A slot's contexts belong to the thread that set its `busy`. Nobody waits: a thread that finds a slot busy
 * tries the next, and works on copies of its own if all are. So a slot that stays busy in a forked child,
 * whose holder did not come along, harms nothing.
 */
#include <idtally/sealed.h>

#include <endian.h>
#include <stdatomic.h>
#include <stdlib.h>

#include <openssl/err.h>
#include <openssl/evp.h>

#include "base/options.h"
#include "id/prefix.h"
#include "id/short_text.h"

enum {
    SLOTS = 64,
    SEALING = IDT_SEALER_MAX_KEYS, /* the context after those that unseal */
    CONTEXTS
};

typedef struct slot {
    alignas(64) atomic_bool busy;
    EVP_CIPHER_CTX *contexts[CONTEXTS];
} slot;

typedef struct block {
    uint64_t number; /* big-endian */
    uint64_t tag;
} block;

struct idt_sealer {
    char prefix[IDT_PREFIX_MAX + 1];
    uint64_t tag;
    size_t key_count;
    slot masters;
    slot slots[SLOTS];
};

/* Where this thread last found a free slot. */
static thread_local unsigned usual_slot;

static int fail_openssl(void) {
    return idti_fail(IDT_ERR_RANDOM, "OpenSSL cannot provide AES-256 and SHA-256");
}

/* OpenSSL wipes the key in a context that it frees. */
static void empty(slot *place) {
    for (size_t i = 0; i < CONTEXTS; i++)
        EVP_CIPHER_CTX_free(place->contexts[i]);
}

static bool make_master(idt_sealer *sealer, size_t which, const uint8_t *key) {
    EVP_CIPHER_CTX *context = sealer->masters.contexts[which] = EVP_CIPHER_CTX_new();
    return context && EVP_CipherInit_ex(context, EVP_aes_256_ecb(), NULL, key, NULL, which == SEALING) &&
           EVP_CIPHER_CTX_set_padding(context, 0);
}

/* The label holds the format's version: an ID of another version has the wrong tag. */
static bool make_tag(idt_sealer *sealer) {
    char label[128];
    uint8_t digest[EVP_MAX_MD_SIZE];
    int length = snprintf(label, sizeof label, "idtally sealed 1:%s", sealer->prefix);
    if (!EVP_Digest(label, (size_t)length, digest, NULL, EVP_sha256(), NULL))
        return false;
    memcpy(&sealer->tag, digest, sizeof sealer->tag);
    return true;
}

int idt_sealer_open(const char *prefix, const uint8_t *keys, size_t key_count, idt_sealer **sealer) {
    IDTI_NEED(sealer);
    *sealer = NULL;
    IDTI_NEED(keys);
    int status = idti_prefix_write(prefix, (char[IDT_PREFIX_MAX + 1]){}, &(size_t){0});
    if (status != IDT_OK)
        return status;
    if (key_count == 0 || key_count > IDT_SEALER_MAX_KEYS)
        return idti_fail(IDT_ERR_ARGUMENT, "key_count is %zu: give 1 to %d keys of %d bytes each", key_count,
                         IDT_SEALER_MAX_KEYS, IDT_SEALER_KEY_SIZE);
    for (size_t i = 0; i < key_count; i++)
        if (idti_all_zero(keys + i * IDT_SEALER_KEY_SIZE, IDT_SEALER_KEY_SIZE))
            return idti_fail(IDT_ERR_ARGUMENT, "the key at index %zu is all zeros: use random bytes", i);

    idt_sealer *made = aligned_alloc(alignof(idt_sealer), sizeof *made);
    if (!made)
        return idti_fail_memory();
    memset(made, 0, sizeof *made);
    memcpy(made->prefix, prefix, strlen(prefix) + 1);
    made->key_count = key_count;
    ERR_set_mark(); /* the host's TLS code must not find our errors */
    bool ready = make_tag(made) && make_master(made, SEALING, keys);
    for (size_t i = 0; ready && i < key_count; i++)
        ready = make_master(made, i, keys + i * IDT_SEALER_KEY_SIZE);
    ERR_pop_to_mark();
    if (!ready) {
        idt_sealer_close(made);
        return fail_openssl();
    }
    *sealer = made;
    return IDT_OK;
}

void idt_sealer_close(idt_sealer *sealer) {
    if (!sealer)
        return;
    empty(&sealer->masters);
    for (size_t i = 0; i < SLOTS; i++)
        empty(&sealer->slots[i]);
    free(sealer);
}

/* NULL if all are busy. */
static slot *borrow(idt_sealer *sealer) {
    unsigned first = usual_slot;
    for (unsigned tries = 0; tries < SLOTS; tries++) {
        unsigned index = (first + tries) % SLOTS;
        /* Pairs with the store in run_cipher. */
        if (idti_likely(!atomic_exchange_explicit(&sealer->slots[index].busy, true, memory_order_acquire))) {
            if (idti_unlikely(tries))
                usual_slot = index;
            return &sealer->slots[index];
        }
    }
    return NULL;
}

static EVP_CIPHER_CTX *copy_of(const EVP_CIPHER_CTX *master) {
    ERR_set_mark();
    EVP_CIPHER_CTX *copy = EVP_CIPHER_CTX_new();
    if (copy && !EVP_CIPHER_CTX_copy(copy, master)) {
        EVP_CIPHER_CTX_free(copy);
        copy = NULL;
    }
    ERR_pop_to_mark();
    return copy;
}

static int run_cipher(idt_sealer *sealer, size_t which, const void *in, void *out) {
    slot *place = borrow(sealer);
    EVP_CIPHER_CTX *own = NULL, **context = place ? &place->contexts[which] : &own;
    if (idti_unlikely(!*context))
        *context = copy_of(sealer->masters.contexts[which]);
    int written = 0;
    bool done = *context && EVP_CipherUpdate(*context, out, &written, in, sizeof(block));
    if (place) /* pairs with the exchange in borrow */
        atomic_store_explicit(&place->busy, false, memory_order_release);
    else
        EVP_CIPHER_CTX_free(own);
    return done && written == sizeof(block) ? IDT_OK : fail_openssl();
}

int idt_seal(idt_sealer *sealer, uint64_t number, char text[91]) {
    IDTI_NEED(text);
    text[0] = '\0';
    IDTI_NEED(sealer);
    uint8_t sealed[sizeof(block)];
    int status = run_cipher(sealer, SEALING, &(block){htobe64(number), sealer->tag}, sealed);
    return status == IDT_OK ? idt_typeid_format(sealer->prefix, sealed, text) : status;
}

int idt_unseal(idt_sealer *sealer, const char *text, size_t length, uint64_t *number, size_t *key_index) {
    IDTI_NEED(sealer);
    IDTI_NEED(number);
    uint8_t sealed[sizeof(block)];
    int status = idt_typeid_parse(sealer->prefix, text, length, sealed);
    for (size_t i = 0; status == IDT_OK && i < sealer->key_count; i++) {
        block plain;
        status = run_cipher(sealer, i, sealed, &plain);
        if (status == IDT_OK && plain.tag == sealer->tag) {
            *number = be64toh(plain.number);
            if (key_index)
                *key_index = i;
            return IDT_OK;
        }
    }
    return status != IDT_OK ? status : idti_refuse(IDT_ERR_PARSE, "none of the keys sealed this ID");
}
