#include "template.h"

#include <string.h>

static void write_escaped(FILE *out, const char *text) {
    for (;; text++) {
        size_t plain = strcspn(text, "&<>\"'");
        fwrite(text, 1, plain, out);
        text += plain;
        if (!*text)
            return;
        fprintf(out, "&#%d;", *text);
    }
}

void render(FILE *out, const char *html, const json_t *values) {
    for (const char *open, *close; (open = strchr(html, '{')) && (close = strchr(open, '}'));
         html = close + 1) {
        fwrite(html, 1, (size_t)(open - html), out);
        const json_t *value = json_object_getn(values, open + 1, (size_t)(close - open - 1));
        if (json_is_integer(value))
            fprintf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
        else if (json_is_string(value))
            write_escaped(out, json_string_value(value));
    }
    fputs(html, out);
}
