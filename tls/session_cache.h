/* Sessions that may be resumed, within a bound on their memory. Any thread may use a cache.
 *
 * OpenSSL's own cache serves only servers, counts sessions however large their certificates are, and belongs to the
 * SSL_CTX, which outlasts a reload. */
#ifndef TLS_SESSION_CACHE_H
#define TLS_SESSION_CACHE_H

#include <openssl/ssl.h>
#include <pthread.h>
#include <stdbool.h>

#include "base/list.h"

typedef struct {
    const void *bytes;
    size_t length;
} SessionKey;

typedef struct {
    pthread_mutex_t mutex; /* protects the other fields */
    void *tree;            /* the entries by key, for tsearch */
    List by_use;           /* the entries, least recently used first */
    size_t weight;         /* the entries' estimated bytes */
    bool is_closed;
} SessionCache;

void cml_tls_cache_init(SessionCache *cache);

/* Drops every session, and ignores those that are stored later. */
void cml_tls_cache_close(SessionCache *cache);

void cml_tls_cache_destroy(SessionCache *cache);

/* Stores the connection's current session until the deadline, in place of any other with that key. Without memory, the
 * session is not stored. */
void cml_tls_cache_store(SessionCache *cache, SessionKey key, const SSL *ssl, time_t deadline);

/* Returns a copy of the session, which the caller frees, and stores its deadline. Returns NULL if there is no session
 * that can still be resumed. */
SSL_SESSION *cml_tls_cache_find(SessionCache *cache, SessionKey key, time_t *deadline);

void cml_tls_cache_forget(SessionCache *cache, SessionKey key);

#endif
