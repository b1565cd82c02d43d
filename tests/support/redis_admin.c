#include "support/redis_admin.h"

#ifdef IDT_WITH_REDIS
#include "adaptors/common/url.h"
#include "adaptors/redis/command.h"

static void render(FILE *out, const redisReply *reply) {
    if (reply->type == REDIS_REPLY_INTEGER)
        fprintf(out, "%lld", reply->integer);
    else if (reply->type != REDIS_REPLY_ARRAY)
        fputs(reply->str ? reply->str : "nil", out);
    for (size_t i = 0; i < reply->elements; i++) {
        fputs(i ? " " : "", out);
        render(out, reply->element[i]);
    }
}

const char *test_redis(const char *server, const char *format, ...) {
    static char text[1 << 14];
    idti_url url;
    require(idti_url_parse(test_server_url(server), (const char *[]){NULL}, &url) == IDT_OK);
    redisContext *context = redisConnect(url.host, url.port);
    require(context && !context->err);
    freeReplyObject(redisCommand(context, "AUTH %s", url.password));
    va_list arguments;
    va_start(arguments, format);
    redisReply *reply = redisvCommand(context, format, arguments);
    va_end(arguments);
    text[0] = '\0';
    FILE *out = fmemopen(text, sizeof text - 1, "w");
    require(reply && out);
    render(out, reply);
    fclose(out);
    freeReplyObject(reply);
    redisFree(context);
    idti_url_free(&url);
    return text;
}

const char *test_redis_url(const char *server, const char *rest) {
    static char url[512];
    if (!test_server_url(server))
        skip();
    snprintf(url, sizeof url, "%s%s", test_server_url(server), rest);
    return url;
}

idt_store *test_redis_open(const char *server, const char *rest, idt_store_options options) {
    return store_subject_open(&(store_subject){.url = test_redis_url(server, rest), .open = idt_redis_open},
                              options);
}
#endif
