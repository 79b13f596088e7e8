/* TLS 1.2 and 1.3 on OpenSSL 3. Link cml::tls, or use the pkg-config package cml-tls.
 *
 * A TLS connection is a cml_stream, with all the calls, events and promises of stream.h. A read returns 0 only if the
 * peer has sent close_notify, as cml_stream_shutdown does. Reads, writes and flushes can also return the statuses
 * below, after which the stream is unusable. */
#ifndef CML_TLS_H
#define CML_TLS_H

#include <cml.h>

/* The statuses of TLS. cml_strerror describes them. */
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
    CML_TLS_TRUNCATED = -5209, /* the connection ended without close_notify, so input may be missing */
    CML_TLS_PROTOCOL = -5210,  /* the input is not TLS, is damaged, or offers nothing that this side accepts */

    CML_TLS_BAD_FILE = -5211,  /* the file holds no usable certificate or key */
    CML_TLS_WRONG_KEY = -5212, /* the key does not match the certificate */
};

/* The same as cml_strerror. */
CML_API_ const char *cml_tls_strerror(ssize_t status);

/* A side: the certificates, settings and resumable sessions of a client or a server. Any number of threads, in any run,
 * may use a side at once. It is a counted object, and its streams may outlive it. */
typedef struct cml_tls {
    CML_OBJECT_HEADER;
} cml_tls;

/* The files of a certificate and its key, as in cml_tls_options. */
typedef struct {
    const char *certificate;
    const char *key;
} cml_tls_identity;

/* How a side is set up. A field left at zero takes its default. Files are in PEM format. No pointer is kept. */
typedef struct {
    bool server;             /* false: a client */
    const char *certificate; /* this side's certificate, followed by its intermediates; required for a server */
    const char *key;         /* a key without a passphrase; NULL: the key is in the certificate's file */
    /* The trusted roots or intermediates. NULL: a client trusts the system's authorities, and a server does not ask for
     * a client certificate. */
    const char *trusted;
    bool insecure; /* accept any peer, whatever its certificate and name */
    /* The application protocols for ALPN, most preferred first, such as "h2,http/1.1". NULL: ALPN is not used. */
    const char *protocols;
    /* A server's further certificates. The server presents the certificate that matches the host name that the client
     * asks for (SNI), or `certificate` if none matches. */
    const cml_tls_identity *identities;
    size_t identity_count;
    const char **failed_file; /* if not NULL, receives the path of the file that could not be loaded, or else NULL */
    bool no_resumption;       /* make a full handshake for every connection */
    bool keep_resumption;     /* go on resuming sessions after a call of cml_tls_openssl */
} cml_tls_options;

CML_API_ int cml_tls_new_raw(cml_tls **out, const cml_tls_options *options, size_t options_size) CML_CHECKED_;
CML_API_ int cml_tls_reload_raw(cml_tls *tls, const cml_tls_options *options, size_t options_size) CML_CHECKED_;

/* Creates a side, which the caller releases. The files are read in a cml_blocking call. NULL options create a client
 * that trusts the system's authorities. Returns -EINVAL for bad options; for a bad file, returns CML_TLS_BAD_FILE,
 * CML_TLS_WRONG_KEY or a system error such as -ENOENT. */
CML_INLINE_ CML_CHECKED_ int cml_tls_new(cml_tls **out, const cml_tls_options *options)
{
    return cml_tls_new_raw(out, options, sizeof(cml_tls_options));
}

/* Reads the files again, as cml_tls_new does, and switches the side to them in one step. Streams that are already open
 * are not affected, and no earlier session is resumed afterwards. On failure the side is unchanged.
 *
 * The options may differ from the side's first options, but the call returns -EINVAL if they change `server` or
 * `insecure`, or if they add or remove `certificate` or `trusted`. Settings made through cml_tls_openssl stay in force,
 * except for certificates, keys and authorities that the options replace. */
CML_INLINE_ CML_CHECKED_ int cml_tls_reload(cml_tls *tls, const cml_tls_options *options)
{
    return cml_tls_reload_raw(tls, options, sizeof(cml_tls_options));
}

/* The same as cml_release. */
CML_API_ void cml_tls_free(cml_tls *tls);

/* Returns the side's SSL_CTX, for settings that the options lack. The caller borrows the context, and may change it
 * only before the first stream or reload. Callbacks must not wait. A resumed handshake would skip any checks that the
 * caller adds, so after this call the side resumes no sessions unless `keep_resumption` is set. */
CML_API_ struct ssl_ctx_st *cml_tls_openssl(const cml_tls *tls);

/* As cml_stream_open, but through TLS. A client passes the host name or IP address that must be among the server
 * certificate's alternative names; a server passes NULL. The first read or flush performs the handshake, so
 * cml_on_stream_flush is the handshake as an event. Never waits. */
CML_API_ int cml_tls_open(cml_stream **out, const cml_tls *tls, cml_io *io, const char *host) CML_CHECKED_;

/* Connects as cml_tcp_connect does, and performs the handshake. The caller releases the stream. In a branch, the call
 * commits when TCP has connected. Must be called from a libcml thread. */
CML_API_ int cml_tls_connect(cml_stream **out, const cml_tls *tls, const char *host, uint16_t port) CML_CHECKED_;

/* What a handshake has established. The strings are never NULL or truncated, and hold UTF-8 without control characters;
 * a string is empty if there is no such value. Later versions may add fields at the end. */
typedef struct {
    /* The peer's verified name. On a client, this is the host that was asked for. On a server, it is the common name of
     * the client's certificate or, without a common name, its first DNS, URI or email alternative name. */
    const char *peer_name;
    struct x509_st *peer_certificate; /* OpenSSL's X509; NULL unless the peer's certificate was verified */
    const char *server_name;          /* the host name that the client asked for (SNI), in lower case; not verified */
    const char *protocol;             /* the application protocol that ALPN selected */
    bool resumed;                     /* the handshake resumed an earlier session */
} cml_tls_info;

/* Completes the handshake and stores a pointer to its results, which stay valid until the stream is released. info may
 * be NULL. Before the handshake is complete, this call is a cml_stream_flush; afterwards it never waits, and any thread
 * may call it. Returns -EINVAL if the stream does not use TLS. */
CML_API_ int cml_tls_handshake(cml_stream *stream, const cml_tls_info **info) CML_CHECKED_;

/* Returns the stream's SSL object, or NULL if the stream does not use TLS. The caller borrows the object, may use it
 * only while no other thread reads, writes or closes the stream, and must not use it for I/O. Calling this before the
 * handshake begins turns off resumption for the stream, since the caller might change how the peer is verified. */
CML_API_ struct ssl_st *cml_tls_stream_openssl(cml_stream *stream);

#endif
