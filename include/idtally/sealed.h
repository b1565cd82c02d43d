/* Sealed IDs: a number that only the holder of a key can read, as a prefix and 26 characters.
 *
 * The characters are one AES-256 block over the number and a 64-bit tag of the prefix. They show neither
 * the number nor the order of two numbers, and a made-up ID opens once in 2^64 tries for each key. One key,
 * prefix and number always give the same ID. An ID is a name, not a permission: check access as usual.
 */
#ifndef IDTALLY_SEALED_H
#define IDTALLY_SEALED_H

#include <stddef.h>
#include <stdint.h>

#include <idtally/status.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct idt_sealer idt_sealer;

enum {
    IDT_SEALED_SIZE = 91, /* holds any sealed ID */
    IDT_SEALER_KEY_SIZE = 32,
    IDT_SEALER_MAX_KEYS = 16
};

/* `keys` holds `key_count` keys of 32 random bytes each, the newest first. The first seals and all of them
 * unseal, so to rotate, put a new key in front. The keys are copied, and the copies are wiped on close.
 * The prefix follows TypeID's rule; sealers of different prefixes may share keys. */
int idt_sealer_open(const char *prefix, const uint8_t *keys, size_t key_count, idt_sealer **sealer);
void idt_sealer_close(idt_sealer *sealer);

int idt_seal(idt_sealer *sealer, uint64_t number, char text[91]);

/* IDT_ERR_PARSE: a wrong key, prefix or character. `key_index`, which may be NULL, gets the place of the key
 * that fitted: above 0, the ID is an old one, and you can redirect to what idt_seal gives now. */
int idt_unseal(idt_sealer *sealer, const char *text, size_t length, uint64_t *number, size_t *key_index);

#ifdef __cplusplus
}
#endif
#endif
