#include "support/sqids_model.h"

#include <string.h>
#include <strings.h>

static void shuffle(char *alphabet, size_t size) {
    for (size_t i = 0; i + 1 < size; i++) {
        size_t j = size - 1 - i, other = (i * j + alphabet[i] + alphabet[j]) % size;
        char kept = alphabet[other];
        alphabet[other] = alphabet[i];
        alphabet[i] = kept;
    }
}

static size_t first_alphabet(const idt_sqids_options *options, char alphabet[128]) {
    size_t size = strlen(options->alphabet);
    memcpy(alphabet, options->alphabet, size + 1);
    shuffle(alphabet, size);
    return size;
}

static void rotate_and_reverse(const char *first, size_t size, size_t offset, char alphabet[128]) {
    for (size_t i = 0; i < size; i++)
        alphabet[size - 1 - i] = first[(offset + i) % size];
    alphabet[size] = '\0';
}

static bool blocks(const char *word, const char *id) {
    size_t word_length = strlen(word), length = strlen(id);
    if (word_length < 3 || word_length > length)
        return false;
    if (word_length == 3 || length <= 3)
        return strcasecmp(word, id) == 0;
    if (strpbrk(word, "0123456789"))
        return strncasecmp(word, id, word_length) == 0 || strcasecmp(word, id + length - word_length) == 0;
    return strcasestr(id, word) != NULL;
}

static char *write_number(uint64_t number, const char *digits, size_t base, char *text) {
    size_t length = 1;
    for (uint64_t rest = number / base; rest; rest /= base)
        length++;
    for (size_t i = length; i--; number /= base)
        text[i] = digits[number % base];
    return text + length;
}

bool sqids_model_encode(const idt_sqids_options *options, const uint64_t *numbers, size_t count, char *text) {
    char first[128], alphabet[128];
    size_t size = first_alphabet(options, first), sum = count;
    if (size < 3)
        return false;
    for (size_t i = 0; i < count; i++)
        sum += first[numbers[i] % size] + i;
    for (size_t attempt = 0; attempt <= size; attempt++) {
        rotate_and_reverse(first, size, (sum + attempt) % size, alphabet);
        char *at = text, *padded = text + (count ? options->min_length : 0);
        for (size_t i = 0; i < count; i++) {
            *at++ = alphabet[i ? 0 : size - 1];
            if (i)
                shuffle(alphabet, size);
            at = write_number(numbers[i], alphabet + 1, size - 1, at);
        }
        if (at < padded)
            *at++ = alphabet[0];
        for (size_t i = 0; at < padded; i++) {
            if (i % size == 0)
                shuffle(alphabet, size);
            *at++ = alphabet[i % size];
        }
        *at = '\0';
        const char *const *word = options->blocklist;
        while (*word && !blocks(*word, text))
            word++;
        if (!*word)
            return true;
    }
    return false;
}

bool sqids_model_decode(const idt_sqids_options *options, const char *text, size_t length, uint64_t *numbers,
                        size_t *count) {
    char first[128], alphabet[128];
    size_t size = first_alphabet(options, first);
    *count = 0;
    for (size_t i = 0; i < length; i++)
        if (!memchr(first, text[i], size))
            return true;
    if (length == 0)
        return true;
    rotate_and_reverse(first, size, (size_t)(strchr(first, text[0]) - first), alphabet);
    for (size_t i = 1; i < length && text[i] != alphabet[0]; i++) {
        __uint128_t number = 0;
        for (; i < length && text[i] != alphabet[0]; i++)
            if ((number = number * (size - 1) + (size_t)(strchr(alphabet, text[i]) - alphabet - 1)) >> 64)
                return false;
        numbers[(*count)++] = (uint64_t)number;
        shuffle(alphabet, size);
    }
    return true;
}
