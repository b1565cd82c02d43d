#include "url.h"

#include <microhttpd.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>

#include "fail.h"

static bool copy_part(char part[URL_PART_SIZE], const char *text, regmatch_t match) {
    int length = (int)(match.rm_eo - match.rm_so);
    snprintf(part, URL_PART_SIZE, "%.*s", length, length ? text + match.rm_so : "");
    MHD_http_unescape(part);
    return length < URL_PART_SIZE;
}

int url_parse(const char *text, const char *scheme, url_parts *url) {
    char pattern[128], port[URL_PART_SIZE];
    snprintf(pattern, sizeof pattern,
             "^%s://(([^:@/]*)(:([^@/]*))?@)?([^:@/?]+)(:([0-9]{1,5}))?(/([^/?]*))?$", scheme);
    regex_t form;
    regmatch_t match[10];
    if (regcomp(&form, pattern, REG_EXTENDED | REG_ICASE) != 0)
        return idt_set_error(IDT_ERR_MEMORY, NULL);
    bool valid = regexec(&form, text, 10, match, 0) == 0 && copy_part(url->user, text, match[2]) &&
                 copy_part(url->password, text, match[4]) && copy_part(url->host, text, match[5]) &&
                 copy_part(port, text, match[7]) && copy_part(url->path, text, match[9]);
    regfree(&form);
    url->port = valid ? (int)strtol(port, NULL, 10) : 0;
    /* The message leaves the URL out, since it may hold a password. */
    if (!valid || url->port > 65535)
        return fail(IDT_ERR_ARGUMENT, "write the URL as %s://[user:password@]host[:port][/database]", scheme);
    return IDT_OK;
}
