#include "posts.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "cache.h"
#include "db.h"
#include "fail.h"

const char *const channels[] = {"general", "help", "showcase", NULL};

#define COLUMNS                                                                                              \
    "channel VARCHAR(32) NOT NULL, number BIGINT NOT NULL, deleted SMALLINT NOT NULL DEFAULT 0, "            \
    "owner CHAR(36) NOT NULL, author VARCHAR(40) NOT NULL, title VARCHAR(120) NOT NULL, body TEXT NOT NULL"
#define SELECT_SUMMARY "SELECT id, channel, number, author, title"

/* Snowflakes rise with time, so the key is also the cursor. In the index, a channel's live posts lie side by
 * side in that order: any page is one seek and 21 entries, with no sort. */
#define BY_CHANNEL "(channel, deleted, id)"
#define PAGE_RANGE " WHERE channel = ? AND deleted = 0 AND id < ? ORDER BY id DESC LIMIT ?"
#define SQLITE_PAGE SELECT_SUMMARY " FROM posts" PAGE_RANGE
/* Left to itself, MySQL may walk the primary key through every channel, since that is in order too. */
#define MYSQL_PAGE SELECT_SUMMARY " FROM posts FORCE INDEX (posts_by_channel)" PAGE_RANGE

static idt_store *numbers;
static idt_snowflake *generator;
static idt_sqids *slugs;

static int create_table(void) {
    if (db_is_mysql())
        return db_query("CREATE TABLE IF NOT EXISTS posts (id BIGINT PRIMARY KEY, " COLUMNS
                        ", INDEX posts_by_channel " BY_CHANNEL ") CHARACTER SET utf8mb4",
                        NULL, NULL);
    TRY(db_query("CREATE TABLE IF NOT EXISTS posts (id INTEGER PRIMARY KEY, " COLUMNS ")", NULL, NULL));
    return db_query("CREATE INDEX IF NOT EXISTS posts_by_channel ON posts " BY_CHANNEL, NULL, NULL);
}

int posts_open(idt_store *store) {
    numbers = store;
    TRY(create_table());
    TRY(idt_sqids_open(NULL, &slugs));
    return idt_snowflake_open_leased(store, NULL, NULL, &generator);
}

void posts_close(void) {
    idt_snowflake_close(generator);
    idt_sqids_close(slugs);
}

uint64_t post_id(const json_t *post) {
    return strtoull(text_of(post, "id"), NULL, 10);
}

/* Turns a row into a post. The time needs no column: it is in the ID. */
static int present(json_t *row) {
    uint64_t id = (uint64_t)number_of(row, "id"), unix_ms;
    char decimal[21], slug[IDT_SQIDS_SIZE], created[32];
    idt_snowflake_format(id, decimal);
    TRY(idt_sqids_encode_one(slugs, id, slug, sizeof slug, NULL));
    TRY(idt_snowflake_decompose(NULL, id, &unix_ms, NULL, NULL));
    time_t seconds = (time_t)(unix_ms / 1000);
    struct tm utc;
    strftime(created, sizeof created, "%Y-%m-%d %H:%MZ", gmtime_r(&seconds, &utc));
    if (json_object_set_new(row, "id", json_string(decimal)) ||
        json_object_set_new(row, "slug", json_string(slug)) ||
        json_object_set_new(row, "created", json_string(created)))
        return idt_set_error(IDT_ERR_MEMORY, NULL);
    return IDT_OK;
}

static int read_slug(const char *slug, json_int_t *id) {
    uint64_t number;
    if (idt_sqids_decode_one(slugs, slug, strlen(slug), &number) != IDT_OK || number > INT64_MAX)
        return fail(IDT_ERR_NOT_FOUND, "There is no such post.");
    *id = (json_int_t)number;
    return IDT_OK;
}

/* Copies a field without carriage returns and outer space. Limits count characters, not bytes. */
static int take_field(const json_t *fields, const char *name, size_t limit, json_t *parameters) {
    const char *typed = text_of(fields, name);
    char *text = malloc(strlen(typed) + 1);
    if (!text)
        return idt_set_error(IDT_ERR_MEMORY, NULL);
    size_t length = 0, characters = 0;
    for (; *typed; typed++)
        if (*typed != '\r' && (length || !isspace((unsigned char)*typed)))
            text[length++] = *typed;
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    for (size_t i = 0; i < length; i++)
        characters += (text[i] & 0xc0) != 0x80;
    json_array_append_new(parameters, json_stringn(text, length));
    free(text);
    if (!characters || characters > limit)
        return fail(IDT_ERR_ARGUMENT, "The %s must have 1 to %zu characters.", name, limit);
    return IDT_OK;
}

static int next_number(const char *channel, uint64_t *number) {
    char name[64];
    snprintf(name, sizeof name, "posts/%s", channel);
    idt_sequence *sequence;
    TRY(idt_sequence_open(numbers, name, NULL, &sequence));
    int status = idt_sequence_next(sequence, number);
    idt_sequence_close(sequence);
    return status;
}

static int get(json_int_t id, const char *visitor, json_t **post) {
    json_auto_t *rows = NULL;
    TRY(db_query(SELECT_SUMMARY ", body, owner FROM posts WHERE id = ? AND deleted = 0", json_pack("[I]", id),
                 &rows));
    json_t *row = json_array_get(rows, 0);
    if (!row)
        return fail(IDT_ERR_NOT_FOUND, "There is no such post.");
    TRY(present(row));
    /* Whoever knows the owner's cookie can delete the post, so it goes no further. */
    json_object_set_new(row, "mine", json_boolean(strcmp(text_of(row, "owner"), visitor) == 0));
    json_object_del(row, "owner");
    *post = json_incref(row);
    return IDT_OK;
}

int posts_get(const char *slug, const char *visitor, json_t **post) {
    json_int_t id;
    TRY(read_slug(slug, &id));
    return get(id, visitor, post);
}

int posts_create(const char *channel, const json_t *fields, const char *owner, json_t **post) {
    json_auto_t *values = json_array();
    TRY(take_field(fields, "author", 40, values));
    TRY(take_field(fields, "title", 120, values));
    TRY(take_field(fields, "body", 10000, values));
    uint64_t id, number;
    TRY(idt_snowflake_next(generator, &id));
    TRY(next_number(channel, &number));
    json_auto_t *keys = json_pack("[IIss]", (json_int_t)id, (json_int_t)number, channel, owner);
    json_array_extend(values, keys);
    int inserted = db_query("INSERT INTO posts (author, title, body, id, number, channel, owner) "
                            "VALUES (?, ?, ?, ?, ?, ?, ?)",
                            json_incref(values), NULL);
    /* An insert whose reply was lost reports a failure, so what counts is whether the post is there. */
    warn_if_failed(inserted, "inserting a post");
    cache_drop(channel);
    int status = get((json_int_t)id, owner, post);
    return status == IDT_ERR_NOT_FOUND ? fail(IDT_ERR_STORE, "the post was not saved") : status;
}

int posts_delete(const json_t *post) {
    TRY(db_query("UPDATE posts SET deleted = 1 WHERE id = ?", json_pack("[I]", (json_int_t)post_id(post)),
                 NULL));
    cache_drop(text_of(post, "channel"));
    return IDT_OK;
}

/* One row more than a page tells whether another follows. */
static json_t *page_parameters(const char *channel, json_int_t before) {
    return json_pack("[sIi]", channel, before, PAGE_SIZE + 1);
}

static int load_page(const char *channel, json_int_t before, json_t **page) {
    json_auto_t *posts = NULL;
    TRY(db_query(db_is_mysql() ? MYSQL_PAGE : SQLITE_PAGE, page_parameters(channel, before), &posts));
    bool more = json_array_remove(posts, PAGE_SIZE) == 0;
    for (size_t i = 0; i < json_array_size(posts); i++)
        TRY(present(json_array_get(posts, i)));
    const char *older = more ? text_of(json_array_get(posts, PAGE_SIZE - 1), "slug") : NULL;
    *page = json_pack("{sO ss?}", "posts", posts, "older", older);
    return *page ? IDT_OK : idt_set_error(IDT_ERR_MEMORY, NULL);
}

static int load_first_page(const char *channel, json_t **page) {
    return load_page(channel, INT64_MAX, page);
}

int posts_page(const char *channel, const char *before, json_t **page) {
    if (!*before)
        return cache_get(channel, load_first_page, page);
    json_int_t id;
    TRY(read_slug(before, &id));
    return load_page(channel, id, page);
}

int posts_explain(json_t **plan) {
    json_auto_t *first = NULL;
    TRY(load_first_page(channels[0], &first));
    json_int_t cursor = (json_int_t)post_id(json_array_get(json_object_get(first, "posts"), PAGE_SIZE - 1));
    return db_query(db_is_mysql() ? "EXPLAIN " MYSQL_PAGE : "EXPLAIN QUERY PLAN " SQLITE_PAGE,
                    page_parameters(channels[0], cursor ? cursor : INT64_MAX), plan);
}

int posts_by_id(const uint64_t *ids, size_t count, json_t **posts) {
    static_assert(PAGE_SIZE == 20, "the statement has a question mark for each post of a page");
    json_t *parameters = json_array();
    for (size_t i = 0; i < PAGE_SIZE; i++)
        json_array_append_new(parameters, json_integer(i < count ? (json_int_t)ids[i] : 0));
    json_auto_t *rows = NULL;
    TRY(db_query(SELECT_SUMMARY
                 " FROM posts WHERE deleted = 0 AND id IN (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)",
                 parameters, &rows));
    json_auto_t *ordered = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(ordered, json_null());
    size_t index;
    json_t *row;
    json_array_foreach(rows, index, row) {
        size_t place = 0;
        while (place < count && ids[place] != (uint64_t)number_of(row, "id"))
            place++;
        TRY(present(row));
        json_array_set(ordered, place, row);
    }
    *posts = json_incref(ordered);
    return IDT_OK;
}

int posts_deleted(json_t **rows) {
    return db_query("SELECT id FROM posts WHERE deleted = 1", NULL, rows);
}
