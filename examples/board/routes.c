#include "routes.h"

#include <fnmatch.h>
#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>

#include "fail.h"
#include "pages.h"
#include "posts.h"
#include "ranking.h"
#include "views.h"

typedef struct request {
    http_exchange *http;
    bool wants_json;
    char name[64]; /* what the route's * stands for */
} request;

static int show(request *asked, page_writer *write_page, const json_t *model) {
    if (asked->wants_json) {
        asked->http->content_type = "application/json";
        json_dumpf(model, asked->http->body, JSON_COMPACT);
    } else {
        write_page(asked->http->body, model);
    }
    return IDT_OK;
}

static int show_error(request *asked, unsigned status, const char *message) {
    asked->http->status = status;
    json_auto_t *model = json_pack("{ss ss}", "title", MHD_get_reason_phrase_for(status), "error", message);
    return show(asked, page_error, model);
}

static int redirect(request *asked, const char *folder, const char *name) {
    asked->http->status = MHD_HTTP_SEE_OTHER;
    snprintf(asked->http->location, sizeof asked->http->location, "%s%s%s", asked->wants_json ? "/api" : "",
             folder, name);
    return IDT_OK;
}

static int check_channel(const char *name) {
    for (const char *const *channel = channels; *channel; channel++)
        if (strcmp(*channel, name) == 0)
            return IDT_OK;
    return fail(IDT_ERR_NOT_FOUND, "There is no such channel.");
}

static int get_home(request *asked) {
    return redirect(asked, "/c/", channels[0]);
}

static int get_channel(request *asked) {
    TRY(check_channel(asked->name));
    json_auto_t *page = NULL;
    TRY(posts_page(asked->name, text_of(asked->http->fields, "before"), &page));
    TRY(views_attach(json_object_get(page, "posts")));
    json_object_set_new(page, "channel", json_string(asked->name));
    return show(asked, page_channel, page);
}

static int create_post(request *asked) {
    TRY(check_channel(asked->name));
    json_auto_t *post = NULL;
    int status = posts_create(asked->name, asked->http->fields, asked->http->visitor, &post);
    if (status == IDT_ERR_ARGUMENT && !asked->wants_json) {
        /* The form comes back with what was typed. */
        json_auto_t *draft = json_pack("{ss ss}", "error", idt_last_error(), "channel", asked->name);
        json_object_update_missing(draft, asked->http->fields);
        asked->http->status = MHD_HTTP_BAD_REQUEST;
        return show(asked, page_draft, draft);
    }
    TRY(status);
    if (!asked->wants_json)
        return redirect(asked, "/p/", text_of(post, "slug"));
    asked->http->status = MHD_HTTP_CREATED;
    return show(asked, page_post, post);
}

static int get_post(request *asked) {
    const http_exchange *http = asked->http;
    json_auto_t *post = NULL;
    TRY(posts_get(asked->name, http->visitor, &post));
    /* A client without a cookie is known both by its address and by the cookie that it is about to get. */
    if (strcmp(http->method, "GET") == 0)
        warn_if_failed(views_count(post, http->visitor, http->stranger), "counting a view");
    json_auto_t *alone = json_pack("[O]", post);
    TRY(views_attach(alone));
    return show(asked, page_post, post);
}

static int delete_post(request *asked) {
    json_auto_t *post = NULL;
    TRY(posts_get(asked->name, asked->http->visitor, &post));
    if (!json_is_true(json_object_get(post, "mine")))
        return show_error(asked, MHD_HTTP_FORBIDDEN, "Only its author can delete a post.");
    TRY(posts_delete(post));
    TRY(ranking_remove(post_id(post)));
    return redirect(asked, "/c/", text_of(post, "channel"));
}

/* A view that is flushed after its post was deleted puts the post back into the ranking. When such a post
 * turns up, it is removed, `*page` stays NULL, and the caller asks again. */
static int load_top(size_t offset, json_t **page) {
    uint64_t ids[PAGE_SIZE + 1];
    int64_t views[PAGE_SIZE + 1];
    size_t count;
    TRY(ranking_page(offset, PAGE_SIZE + 1, ids, views, &count));
    json_auto_t *posts = NULL;
    TRY(posts_by_id(ids, count < PAGE_SIZE ? count : PAGE_SIZE, &posts));
    size_t i;
    json_t *post;
    json_array_foreach(posts, i, post) {
        if (json_is_null(post))
            return ranking_remove(ids[i]);
        json_object_set_new(post, "rank", json_integer((json_int_t)offset + (json_int_t)i + 1));
        json_object_set_new(post, "views", json_integer(views[i]));
    }
    *page = json_pack("{sO sI sb}", "posts", posts, "offset", (json_int_t)offset, "more", count > PAGE_SIZE);
    return *page ? IDT_OK : idt_set_error(IDT_ERR_MEMORY, NULL);
}

static int get_top(request *asked) {
    const char *offset = text_of(asked->http->fields, "offset");
    if (strlen(offset) > 15 || offset[strspn(offset, "0123456789")])
        return fail(IDT_ERR_ARGUMENT, "The offset must be a number of up to 15 digits.");
    json_auto_t *page = NULL;
    while (!page)
        TRY(load_top(strtoull(offset, NULL, 10), &page));
    return show(asked, page_top, page);
}

static int get_metrics(request *asked) {
    TRY(views_metrics(asked->http->body));
    asked->http->content_type = "text/plain; version=0.0.4; charset=utf-8";
    return IDT_OK;
}

static int get_style(request *asked) {
    asked->http->content_type = "text/css";
    fputs((const char *)page_style, asked->http->body);
    return IDT_OK;
}

static const struct route {
    const char *method, *pattern;
    int (*answer)(request *asked);
} routes[] = {
    {"GET", "/", get_home},           {"GET", "/c/*", get_channel},         {"POST", "/c/*", create_post},
    {"GET", "/p/*", get_post},        {"POST", "/p/*/delete", delete_post}, {"GET", "/top", get_top},
    {"GET", "/metrics", get_metrics}, {"GET", "/style.css", get_style},
};

static int dispatch(request *asked, const char *path) {
    const char *method = strcmp(asked->http->method, "HEAD") == 0 ? "GET" : asked->http->method;
    for (const struct route *route = routes; route < routes + sizeof routes / sizeof *routes; route++) {
        if (strcmp(route->method, method) != 0 || fnmatch(route->pattern, path, FNM_PATHNAME) != 0)
            continue;
        const char *name = path + strcspn(route->pattern, "*");
        snprintf(asked->name, sizeof asked->name, "%.*s", (int)strcspn(name, "/"), name);
        return route->answer(asked);
    }
    return fail(IDT_ERR_NOT_FOUND, "There is no such page.");
}

void routes_answer(http_exchange *exchange) {
    request asked = {.http = exchange, .wants_json = strncmp(exchange->path, "/api/", 5) == 0};
    int status = exchange->refusal ? show_error(&asked, exchange->refusal, exchange->complaint)
                                   : dispatch(&asked, exchange->path + (asked.wants_json ? 4 : 0));
    if (status == IDT_ERR_NOT_FOUND) {
        show_error(&asked, MHD_HTTP_NOT_FOUND, idt_last_error());
    } else if (status == IDT_ERR_ARGUMENT) {
        show_error(&asked, MHD_HTTP_BAD_REQUEST, idt_last_error());
    } else if (status != IDT_OK) {
        warn_if_failed(status, "answering a request");
        show_error(&asked, MHD_HTTP_SERVICE_UNAVAILABLE,
                   "The board cannot do that just now. Please try again.");
    }
}
