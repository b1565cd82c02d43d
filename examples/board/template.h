/* The one way in which values reach a page. */
#ifndef BOARD_TEMPLATE_H
#define BOARD_TEMPLATE_H

#include <stdio.h>

#include "value.h"

/* Writes `html` with each {name} replaced by that member of `values`, escaped for text and for quoted
 * attributes. A missing member gives nothing. */
void render(FILE *out, const char *html, const json_t *values);

#endif
