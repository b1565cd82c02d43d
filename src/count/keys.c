#include "count/keys.h"

const char *idti_key_kind_name(uint32_t kind) {
    static const char *const names[] = {"number", "UUID", "text"};
    return kind <= IDT_KEY_TEXT ? names[kind] : "unknown";
}

int idti_key_kind_check(uint32_t kind) {
    if (kind > IDT_KEY_TEXT)
        return idti_fail(IDT_ERR_ARGUMENT, "key_kind %u is not IDT_KEY_NUMBER, IDT_KEY_UUID or IDT_KEY_TEXT",
                         kind);
    return IDT_OK;
}

int idti_number_key_check(uint32_t kind) {
    if (kind != IDT_KEY_NUMBER)
        return idti_fail(IDT_ERR_ARGUMENT, "wrong key kind: got a number, but the handle has %s keys",
                         idti_key_kind_name(kind));
    return IDT_OK;
}

static int refuse_bytes(void) {
    return idti_fail(IDT_ERR_ARGUMENT, "wrong key kind: got bytes, but the handle has number keys");
}

int idti_byte_key_check(uint32_t kind, const void *key, size_t length) {
    if (idti_byte_key_fits(kind, key, length))
        return IDT_OK;
    if (kind == IDT_KEY_NUMBER)
        return refuse_bytes();
    if (!key)
        return idti_fail_null("key");
    if (kind == IDT_KEY_UUID)
        return idti_fail(IDT_ERR_ARGUMENT, "a UUID key is 16 bytes, not %zu", length);
    return idti_fail(IDT_ERR_ARGUMENT, "a text key is at most %d bytes, not %zu", IDT_KEY_MAX, length);
}

int idti_keys_check(uint32_t kind, const idti_keys *keys) {
    if (!keys->are_bytes)
        return keys->count && !keys->numbers ? idti_fail_null("keys") : idti_number_key_check(kind);
    if (kind == IDT_KEY_NUMBER)
        return refuse_bytes();
    if (keys->count && (!keys->bytes || !keys->lengths))
        return idti_fail_null("keys or lengths");
    for (size_t i = 0; i < keys->count; i++)
        if (!idti_byte_key_fits(kind, keys->bytes[i], keys->lengths[i]))
            return idti_byte_key_check(kind, keys->bytes[i], keys->lengths[i]);
    return IDT_OK;
}
