/* The HTML of each page, from the same model that the API sends as JSON. */
#ifndef BOARD_PAGES_H
#define BOARD_PAGES_H

#include <stdio.h>

#include "value.h"

typedef void page_writer(FILE *out, const json_t *model);

page_writer page_channel, page_draft, page_post, page_top, page_error;

extern const unsigned char page_style[];

#endif
