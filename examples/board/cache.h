/* Each channel's first page, kept in Redis for a few seconds. Without Redis, or while it is down, every
 * page comes from the database. */
#ifndef BOARD_CACHE_H
#define BOARD_CACHE_H

#include "value.h"

/* `location` is a redis:// URL, or NULL for no cache. */
int cache_open(const char *location);
void cache_close(void);

/* The cached page, or else what `load` gives, which is then cached. */
int cache_get(const char *channel, int (*load)(const char *channel, json_t **page), json_t **page);

/* Call it after the write has committed. */
void cache_drop(const char *channel);

#endif
