/* TLS 1.2 and 1.3 on OpenSSL 3. Link cml::tls, or use the pkg-config package cml-tls.
 *
 * A TLS connection is a cml_stream, with all the calls, events and promises of stream.h. A read returns 0 only where
 * the peer has ended its side by TLS, as cml_stream_shutdown does. Besides the statuses of a plain stream, reads,
 * flushes and writes can return the statuses below, after which the stream is of no more use. */
#ifndef CML_TLS_H
#define CML_TLS_H

#include <cml.h>

/* The statuses of TLS. cml_strerror knows them. */
enum {
    /* Why the peer's certificate was refused. */
    CML_TLS_EXPIRED = -5201,
    CML_TLS_NOT_YET_VALID = -5202,
    CML_TLS_SELF_SIGNED = -5203,
    CML_TLS_UNTRUSTED = -5204, /* no trusted authority has signed the certificate */
    CML_TLS_WRONG_NAME = -5205,
    CML_TLS_NO_CERTIFICATE = -5206,
    CML_TLS_BAD_CERTIFICATE = -5207, /* any other fault, such as a weak key */

    CML_TLS_REFUSED = -5208,   /* the peer sent a fatal alert */
    CML_TLS_TRUNCATED = -5209, /* the connection ended, but TLS had not: input may be missing */
    CML_TLS_PROTOCOL = -5210,  /* the input is not TLS, is damaged, or offers nothing that this side accepts */

    CML_TLS_BAD_FILE = -5211,  /* the file holds no usable certificate or key */
    CML_TLS_WRONG_KEY = -5212, /* the key is not the certificate's */
};

/* The same as cml_strerror. */
CML_API_ const char *cml_tls_strerror(ssize_t status);

/* What the connections of one side have in common. Any number of threads, of any run, may use a side at once. A
 * counted object, which its streams may outlive. */
typedef struct cml_tls {
    CML_OBJECT_HEADER;
} cml_tls;

/* How a side is set up. A field left at zero takes its default. The files are PEM. */
typedef struct {
    bool server;             /* false: a client */
    const char *certificate; /* this side's, followed by its intermediates; a server needs one */
    const char *key;         /* without a passphrase; NULL: it is in the certificate's file */
    const char *trusted;     /* roots or intermediates; NULL: a client trusts the system's, a server asks for none */
    bool insecure;           /* accept any peer, whatever its certificate and name */
} cml_tls_options;

CML_API_ int cml_tls_new_raw(cml_tls **out, const cml_tls_options *options, size_t options_size) CML_CHECKED_;

/* Sets up a side, as a cml_blocking call; the caller releases it. NULL options make a client that trusts the system's
 * authorities. Returns -ENOENT and the like, CML_TLS_BAD_FILE or CML_TLS_WRONG_KEY. */
CML_INLINE_ CML_CHECKED_ int cml_tls_new(cml_tls **out, const cml_tls_options *options)
{
    return cml_tls_new_raw(out, options, sizeof(cml_tls_options));
}

/* The same as cml_release. */
CML_API_ void cml_tls_free(cml_tls *tls);

/* Returns the side's SSL_CTX, for settings that the options lack. The caller borrows it, and changes it only before the
 * first stream. Its callbacks must not wait. */
CML_API_ struct ssl_ctx_st *cml_tls_openssl(const cml_tls *tls);

/* As cml_stream_open, through TLS. A client names the host, or the IP address, that must be among the certificate's
 * alternative names; a server passes NULL. The first read or flush shakes hands, so cml_on_stream_flush is the
 * handshake as an event. Never waits. */
CML_API_ int cml_tls_open(cml_stream **out, const cml_tls *tls, cml_io *io, const char *host) CML_CHECKED_;

/* Connects as cml_tcp_connect does, and shakes hands; the caller releases the stream. In a branch it commits when TCP
 * has connected. Needs a run. */
CML_API_ int cml_tls_connect(cml_stream **out, const cml_tls *tls, const char *host, uint16_t port) CML_CHECKED_;

#endif
