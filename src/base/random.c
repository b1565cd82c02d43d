/* Each thread's pool is the key stream of AES-128-CTR, under a key and counter from RAND_bytes that are
 * replaced after every megabyte. A call of RAND_bytes for each ID would cost many times the rest of it.
 */
#include "base/random.h"

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <pthread.h>
#include <sys/mman.h>

#include <idtally/source.h>

enum {
    REFILLS_PER_KEY = 128
};

_Atomic uint64_t idti_random_generation = 1;

static thread_local struct {
    EVP_CIPHER_CTX *cipher;
    unsigned refills_left;
} thread_stream;

static struct {
    idt_random_function *fill;
    void *context;
} replacement;

static pthread_key_t exit_key;
static int set_up_error;

/* Held around the calls that take OpenSSL's own locks, and across fork, so that a child does not inherit one
 * of those from a thread of ours. */
static pthread_mutex_t openssl_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_openssl(void) {
    pthread_mutex_lock(&openssl_lock);
}

static void unlock_openssl(void) {
    pthread_mutex_unlock(&openssl_lock);
}

static void next_generation(void) {
    atomic_fetch_add(&idti_random_generation, 1);
}

static void enter_child(void) {
    unlock_openssl();
    next_generation();
}

/* OpenSSL frees itself in an exit handler, while other handlers and threads may still need IDs, as the last
 * flush does. If we are its first user it is told not to. Otherwise this is false afterwards, when calls
 * would crash. */
static bool openssl_lives(void) {
    return OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL) == 1;
}

static void leave_thread(void *pool) {
    munmap(pool, sizeof(idti_random_pool));
    idti_this_thread.pool = NULL;
    if (openssl_lives())
        EVP_CIPHER_CTX_free(thread_stream.cipher);
    thread_stream.cipher = NULL;
}

/* At load, so that no fork can race with it, and the host's own fork handlers may make IDs. */
[[gnu::constructor(101)]] static void set_up(void) {
    set_up_error = pthread_key_create(&exit_key, leave_thread);
    if (!set_up_error)
        set_up_error = pthread_atfork(lock_openssl, unlock_openssl, enter_child);
}

static int check_set_up(void) {

    errno = set_up_error;
    return set_up_error ? idti_fail_errno("set up", "the pools of random bytes") : IDT_OK;
}

static int create_pool(void) {
    int status = check_set_up();
    if (status != IDT_OK)
        return status;
    idti_random_pool *pool =
        mmap(NULL, sizeof *pool, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pool == MAP_FAILED)
        return idti_fail_errno("map", "a pool of random bytes");
    /* Also covers forks that skip the handlers. Before Linux 4.14 it fails, and the handlers remain. */
    madvise(pool, sizeof *pool, MADV_WIPEONFORK);
    if (pthread_setspecific(exit_key, pool) != 0) {
        munmap(pool, sizeof *pool);
        return idti_fail_memory();
    }
    pool->generation = UINT64_MAX; /* stale, but not wiped */
    idti_this_thread.pool = pool;
    return IDT_OK;
}

static int begin_openssl(void) {
    lock_openssl();
    if (!openssl_lives()) {
        unlock_openssl();
        return idti_fail(IDT_ERR_RANDOM, "OpenSSL gave no random bytes: it has been shut down");
    }
    ERR_set_mark();
    return IDT_OK;
}

/* Takes our errors off the thread's queue, where the host's TLS code would find them. */
static int finish_openssl(bool succeeded) {
    const char *reason = succeeded ? NULL : ERR_reason_error_string(ERR_peek_last_error());
    ERR_pop_to_mark();
    unlock_openssl();
    return succeeded ? IDT_OK
                     : idti_fail(IDT_ERR_RANDOM, "OpenSSL gave no random bytes: %s",
                                 reason ? reason : "it names no reason");
}

/* Once in each generation. OpenSSL notices a fork only by the process ID, and a cloned machine not at all.
 * Each thread's generator there follows the primary one. */
static bool seed_from_kernel(void) {
    static uint64_t seeded_generation; /* under openssl_lock */
    uint64_t generation = atomic_load(&idti_random_generation);
    if (seeded_generation == generation)
        return true;
    EVP_RAND_CTX *primary = RAND_get0_primary(NULL);
    if (!primary || EVP_RAND_reseed(primary, 1, NULL, 0, NULL, 0) != 1)
        return false;
    seeded_generation = generation;
    return true;
}

static int rekey(void) {
    uint8_t seed[32];
    int status = begin_openssl();
    if (status != IDT_OK)
        return status;
    if (!thread_stream.cipher)
        thread_stream.cipher = EVP_CIPHER_CTX_new();
    bool keyed = thread_stream.cipher && seed_from_kernel() && RAND_bytes(seed, sizeof seed) == 1 &&
                 EVP_EncryptInit_ex(thread_stream.cipher, EVP_aes_128_ctr(), NULL, seed, seed + 16) == 1;
    OPENSSL_cleanse(seed, sizeof seed);
    thread_stream.refills_left = keyed ? REFILLS_PER_KEY : 0;
    return finish_openssl(keyed);
}

static int fill_from_openssl(uint8_t *bytes) {
    int status = thread_stream.refills_left ? IDT_OK : rekey(), length;
    if (status != IDT_OK)
        return status;
    thread_stream.refills_left--;
    /* Whatever the pool held, a fresh key stream added to it is as random as the stream. */
    if (EVP_EncryptUpdate(thread_stream.cipher, bytes, &length, bytes, IDTI_POOL_BYTES) != 1)
        return idti_fail(IDT_ERR_RANDOM, "OpenSSL gave no random bytes: its cipher failed");
    return IDT_OK;
}

static int refill(idti_random_pool *pool) {
    if (pool->generation == 0) /* wiped by a fork, perhaps one without handlers */
        next_generation();
    uint64_t generation = atomic_load(&idti_random_generation);
    if (pool->generation != generation)
        thread_stream.refills_left = 0;
    pool->generation = generation;
    pool->left = 0;
    int status = IDT_OK;
    if (!replacement.fill)
        status = fill_from_openssl(pool->bytes);
    else if (replacement.fill(replacement.context, pool->bytes, IDTI_POOL_BYTES) != 1)
        status = idti_fail(IDT_ERR_RANDOM, "the replaced source gave no random bytes");
    if (status == IDT_OK)
        pool->left = IDTI_POOL_BYTES;
    return status;
}

int idti_random_prepare(size_t length, idti_random_pool **pool) {
    if ((*pool = idti_random_ready(length)))
        return IDT_OK;
    int status = idti_this_thread.pool ? IDT_OK : create_pool();
    *pool = idti_this_thread.pool;
    return status == IDT_OK ? refill(*pool) : status;
}

int idti_random_bytes(void *bytes, size_t length) {
    for (uint8_t *next = bytes; length;) {
        idti_random_pool *pool;
        int status = idti_random_prepare(1, &pool);
        if (status != IDT_OK)
            return status;
        size_t part = length < pool->left ? length : pool->left;
        memcpy(next, idti_random_take(pool, part), part);
        next += part;
        length -= part;
    }
    return IDT_OK;
}

int idt_reseed(void) {
    next_generation();
    int status = check_set_up();
    if (status == IDT_OK)
        status = begin_openssl();
    return status == IDT_OK ? finish_openssl(seed_from_kernel()) : status;
}

void idt_set_random(idt_random_function *fill, void *context) {
    replacement.fill = fill;
    replacement.context = context;
    next_generation();
}
