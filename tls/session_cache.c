#include "session_cache.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    /* Holds about 2,000 sessions with a client certificate, or 600 servers with the usual chain of three. */
    MOST_WEIGHT = 16 * 1024 * 1024,
    /* OpenSSL does not report the sizes of its objects. These estimates, in bytes, are on the high side. */
    SESSION_WEIGHT = 1536,
    CERTIFICATE_WEIGHT = 4096,
    WEIGHT_OF_ENCODED_BYTE = 4,
};

typedef struct {
    SessionKey key; /* first, so that the tree can compare an entry with a bare key */
    List link;
    SSL_SESSION *session;
    time_t deadline;
    size_t weight;
    unsigned char key_bytes[];
} Entry;

static int compare_keys(const void *left, const void *right)
{
    const SessionKey *a = left;
    const SessionKey *b = right;
    if (a->length != b->length)
        return a->length < b->length ? -1 : 1;
    return memcmp(a->bytes, b->bytes, a->length);
}

static Entry *entry_for(SessionCache *cache, SessionKey key)
{
    Entry *const *node = tfind(&key, &cache->tree, compare_keys);
    return node ? *node : NULL;
}

static void drop(SessionCache *cache, Entry *entry)
{
    if (!entry)
        return;
    tdelete(entry, &cache->tree, compare_keys);
    list_remove(&entry->link);
    cache->weight -= entry->weight;
    SSL_SESSION_free(entry->session);
    free(entry);
}

static void shrink_to(SessionCache *cache, size_t weight)
{
    while (cache->weight > weight) /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): drop has unlinked what it freed */
        drop(cache, CONTAINER_OF(cache->by_use.next, Entry, link));
}

void cml_tls_cache_init(SessionCache *cache)
{
    *cache = (SessionCache){.mutex = PTHREAD_MUTEX_INITIALIZER};
    list_init(&cache->by_use);
}

void cml_tls_cache_close(SessionCache *cache)
{
    pthread_mutex_lock(&cache->mutex);
    cache->is_closed = true;
    shrink_to(cache, 0);
    pthread_mutex_unlock(&cache->mutex);
}

void cml_tls_cache_destroy(SessionCache *cache)
{
    cml_tls_cache_close(cache);
    pthread_mutex_destroy(&cache->mutex);
}

static size_t certificate_weight(const X509 *certificate)
{
    const int length = certificate ? i2d_X509(certificate, NULL) : 0;
    return length > 0 ? CERTIFICATE_WEIGHT + WEIGHT_OF_ENCODED_BYTE * (size_t)length : 0;
}

static size_t session_weight(const SSL *ssl)
{
    const unsigned char *ticket = NULL;
    size_t ticket_length = 0;
    SSL_SESSION_get0_ticket(SSL_get_session(ssl), &ticket, &ticket_length);
    size_t weight = SESSION_WEIGHT + ticket_length;
    if (SSL_is_server(ssl)) /* only a client's chain includes the peer's own certificate */
        weight += certificate_weight(SSL_get0_peer_certificate(ssl));
    const STACK_OF(X509) *chain = SSL_get_peer_cert_chain(ssl);
    for (int i = 0; i < sk_X509_num(chain); i++)
        weight += certificate_weight(sk_X509_value(chain, i));
    return weight;
}

void cml_tls_cache_store(SessionCache *cache, SessionKey key, const SSL *ssl, time_t deadline)
{
    Entry *entry = malloc(sizeof *entry + key.length);
    if (!entry)
        return;
    *entry = (Entry){
        .key = {entry->key_bytes, key.length},
        .session = SSL_get_session(ssl),
        .deadline = deadline,
        .weight = session_weight(ssl) + key.length,
    };
    memcpy(entry->key_bytes, key.bytes, key.length);
    pthread_mutex_lock(&cache->mutex);
    drop(cache, entry_for(cache, key));
    if (!cache->is_closed && tsearch(entry, &cache->tree, compare_keys)) {
        SSL_SESSION_up_ref(entry->session);
        list_append(&cache->by_use, &entry->link);
        cache->weight += entry->weight;
        shrink_to(cache, MOST_WEIGHT);
    } else {
        free(entry);
    }
    pthread_mutex_unlock(&cache->mutex);
}

/* The caller gets a copy because a handshake changes its session, and several may resume the same session at once. */
SSL_SESSION *cml_tls_cache_find(SessionCache *cache, SessionKey key, time_t *deadline)
{
    SSL_SESSION *copy = NULL;
    pthread_mutex_lock(&cache->mutex);
    Entry *entry = entry_for(cache, key);
    if (entry && time(NULL) < entry->deadline && SSL_SESSION_is_resumable(entry->session)) {
        list_append(&cache->by_use, list_remove(&entry->link));
        copy = SSL_SESSION_dup(entry->session);
        *deadline = entry->deadline;
    } else {
        drop(cache, entry);
    }
    pthread_mutex_unlock(&cache->mutex);
    return copy;
}

void cml_tls_cache_forget(SessionCache *cache, SessionKey key)
{
    pthread_mutex_lock(&cache->mutex);
    drop(cache, entry_for(cache, key));
    pthread_mutex_unlock(&cache->mutex);
}
