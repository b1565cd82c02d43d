/* The input by itself never opens, and laid over a real ID it opens only if it changes nothing. */
#include "support/test.h"

#include <idtally/sealed.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static idt_sealer *sealer;
    if (!sealer)
        require(idt_sealer_open("a", (const uint8_t[2 * IDT_SEALER_KEY_SIZE]){[0] = 1, [32] = 2}, 2,
                                &sealer) == IDT_OK);
    uint64_t number;
    require(idt_unseal(sealer, size ? (const char *)data : "", size, &number, NULL) == IDT_ERR_PARSE);

    char text[IDT_SEALED_SIZE];
    require(idt_seal(sealer, size, text) == IDT_OK);
    size_t length = strlen(text);
    bool changed = false;
    for (size_t i = 0; i < size && i < length; i++) {
        text[i] = (char)(text[i] ^ data[i]);
        changed |= data[i] != 0;
    }
    require(idt_unseal(sealer, text, length, &number, NULL) == (changed ? IDT_ERR_PARSE : IDT_OK));
    require(changed || number == size);
    return 0;
}
