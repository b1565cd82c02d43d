/* Posts: a Snowflake key, a number within their channel, and a Sqids slug for their URL.
 *
 * A post is an object of id (decimal text, since JavaScript would round the number), slug, created, channel,
 * number, author and title. */
#ifndef BOARD_POSTS_H
#define BOARD_POSTS_H

#include <idtally.h>

#include "value.h"

enum {
    PAGE_SIZE = 20
};

extern const char *const channels[]; /* ends with NULL */

/* The store lends the Snowflake worker and keeps each channel's sequence. */
int posts_open(idt_store *store);
void posts_close(void);

uint64_t post_id(const json_t *post);

/* `fields` holds the author, title and body as they were typed. IDT_ERR_ARGUMENT says what is wrong. */
int posts_create(const char *channel, const json_t *fields, const char *owner, json_t **post);

/* Also gives the body, and `mine`: whether this visitor wrote it. */
int posts_get(const char *slug, const char *visitor, json_t **post);
int posts_delete(const json_t *post);

/* {posts, older}: the newest posts before the slug `before`, which may be "", and the next such cursor. */
int posts_page(const char *channel, const char *before, json_t **page);

/* How the database finds the second page of the first channel. */
int posts_explain(json_t **plan);

/* The posts with up to PAGE_SIZE IDs, in their order, with null for each that is deleted. */
int posts_by_id(const uint64_t *ids, size_t count, json_t **posts);

/* The rows, each with only a numeric id, of all deleted posts. */
int posts_deleted(json_t **rows);

#endif
