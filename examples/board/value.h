/* Rows, cache entries, API replies and the input of pages are all Jansson values. */
#ifndef BOARD_VALUE_H
#define BOARD_VALUE_H

#include <jansson.h>

/* "" if the object has no such text. */
static inline const char *text_of(const json_t *object, const char *name) {
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

static inline json_int_t number_of(const json_t *object, const char *name) {
    return json_integer_value(json_object_get(object, name));
}

#endif
