/* TLS, where hiredis is built with it. */
#ifndef IDT_REDIS_TLS_H
#define IDT_REDIS_TLS_H

#include "adaptors/common/url.h"
#include "adaptors/redis/link.h"

/* From the URL's cacert, cert and key. IDT_ERR_UNSUPPORTED in a build without TLS. */
int idti_redis_tls_open(const idti_url *url, struct ssl_ctx_st **tls);
void idti_redis_tls_close(struct ssl_ctx_st *tls);

/* The handshake, on a connection that does not block. The certificate must name `host`. */
int idti_redis_tls_start(struct ssl_ctx_st *tls, redisContext *context, const char *host, uint64_t deadline);

#endif
