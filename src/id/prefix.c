#include "id/prefix.h"

const bool idti_prefix_characters[256] = {['_'] = 1, ['a'] = 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
                                          1,         1,         1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};

int idti_prefix_refuse(int status, const char *prefix, size_t length) {
    if (!prefix)
        return idti_fail_null("prefix");
    if (length > IDT_PREFIX_MAX)
        return idti_fail(status, "the prefix is longer than %d characters", IDT_PREFIX_MAX);
    for (size_t i = 0; i < length; i++)
        if (!idti_prefix_character(prefix[i]))
            return idti_fail(
                status, "character %zu of the prefix is not a lower-case letter or an underscore", i + 1);
    return idti_fail(status, "the prefix must begin and end with a letter");
}

static bool well_formed(const char *prefix, size_t length) {
    size_t good = 0;
    while (length <= IDT_PREFIX_MAX && good < length && idti_prefix_character(prefix[good]))
        good++;
    return good == length && idti_prefix_ends_fit(prefix, length);
}

int idti_prefix_match(const char *expected, const char *text, size_t length) {
    size_t expected_length = expected ? strnlen(expected, IDT_PREFIX_MAX + 1) : 0;
    if (!well_formed(expected, expected_length))
        return idti_prefix_refuse(IDT_ERR_ARGUMENT, expected, expected_length);
    size_t found = length ? length - 1 : 0;
    if (length && text[found] != '_')
        return idti_fail(IDT_ERR_PARSE, "the ID has the wrong length, or no underscore after its prefix");
    if (length == 1)
        return idti_fail(IDT_ERR_PARSE, "the ID has an underscore but no prefix");
    if (!well_formed(text, found))
        return idti_prefix_refuse(IDT_ERR_PARSE, text, found);
    if (expected && (found != expected_length || memcmp(text, expected, found) != 0))
        return idti_fail(IDT_ERR_PARSE, "the prefix is \"%.*s\", not \"%s\"", (int)found, text, expected);
    return IDT_OK;
}
