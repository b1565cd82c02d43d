#include "adaptors/redis/tls.h"

#include "base/status.h"

#ifdef IDT_WITH_HIREDIS_SSL

#include <hiredis_ssl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>

#include "adaptors/common/wait.h"

static const char *openssl_cause(void) {
    const char *cause = ERR_reason_error_string(ERR_peek_last_error());
    ERR_clear_error();
    return cause ? cause : "the connection was closed";
}

/* The context is our own because hiredis's checks the chain but not the name. */
int idti_redis_tls_open(const idti_url *url, SSL_CTX **tls) {
    const char *authority = idti_url_parameter(url, "cacert");
    const char *certificate = idti_url_parameter(url, "cert"), *key = idti_url_parameter(url, "key");
    SSL_CTX *made = *tls = SSL_CTX_new(TLS_client_method());
    if (!made)
        return idti_fail_memory();
    SSL_CTX_set_verify(made, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_min_proto_version(made, TLS1_2_VERSION);
    SSL_CTX_set_default_passwd_cb_userdata(made, ""); /* never ask at the terminal */
    if (!(authority ? SSL_CTX_load_verify_locations(made, authority, NULL)
                    : SSL_CTX_set_default_verify_paths(made)))
        return idti_fail(IDT_ERR_ARGUMENT, "cannot load the URL's cacert: %s", openssl_cause());
    if ((certificate || key) &&
        !(certificate && SSL_CTX_use_certificate_chain_file(made, certificate) &&
          SSL_CTX_use_PrivateKey_file(made, key ? key : certificate, SSL_FILETYPE_PEM)))
        return idti_fail(IDT_ERR_ARGUMENT, "cannot load the URL's cert and key: %s",
                         certificate ? openssl_cause() : "cert is missing");
    return IDT_OK;
}

void idti_redis_tls_close(SSL_CTX *tls) {
    SSL_CTX_free(tls);
}

static bool expect_name(SSL *session, const char *host) {
    return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host) ||
           (SSL_set1_host(session, host) && SSL_set_tlsext_host_name(session, host));
}

static int refused(const SSL *session, const char *otherwise) {
    long verdict = SSL_get_verify_result(session);
    return idti_fail(IDT_ERR_STORE, "TLS with Redis failed: %s",
                     verdict == X509_V_OK ? otherwise : X509_verify_cert_error_string(verdict));
}

int idti_redis_tls_start(SSL_CTX *tls, redisContext *context, const char *host, uint64_t deadline) {
    SSL *session = SSL_new(tls);
    if (!session)
        return idti_fail_memory();
    if (!expect_name(session, host) || redisInitiateSSL(context, session) != REDIS_OK) {
        int status = refused(session, context->errstr);
        SSL_free(session);
        return status;
    }
    for (int result; (result = SSL_do_handshake(session)) != 1;) {
        int wanted = SSL_get_error(session, result);
        if (wanted != SSL_ERROR_WANT_READ && wanted != SSL_ERROR_WANT_WRITE)
            return refused(session, openssl_cause());
        if (!idti_wait_for(context->fd, wanted == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT, deadline))
            return idti_fail(IDT_ERR_TIMEOUT, "timed out in the TLS handshake with Redis");
    }
    return IDT_OK;
}

#else

static int unsupported(void) {
    return idti_fail(IDT_ERR_UNSUPPORTED,
                     "the URL asks for TLS, but idtally-redis was built without hiredis_ssl");
}

int idti_redis_tls_open(const idti_url *url, struct ssl_ctx_st **tls) {
    (void)url, (void)tls;
    return unsupported();
}

void idti_redis_tls_close(struct ssl_ctx_st *tls) {
    (void)tls;
}

int idti_redis_tls_start(struct ssl_ctx_st *tls, redisContext *context, const char *host, uint64_t deadline) {
    (void)tls, (void)context, (void)host, (void)deadline;
    return unsupported();
}

#endif
