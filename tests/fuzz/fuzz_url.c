#include "adaptors/common/url.h"
#include "support/test.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text;
    require(asprintf(&text, "%s%.*s", size && data[0] & 1 ? "x://" : "", (int)size, (const char *)data) >= 0);
    idti_url url;
    if (idti_url_parse(text, (const char *[]){"a", "b", NULL}, &url) == IDT_OK) {
        const char *fields[] = {url.scheme, url.user, url.password,
                                url.host,   url.path, idti_url_parameter(&url, "a")};
        size_t length = 0;
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            length += fields[i] ? strlen(fields[i]) : 0;
        require(length < strlen(text));
        idti_url_free(&url);
    }
    free(text);
    return 0;
}
