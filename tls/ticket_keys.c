#include "ticket_keys.h"

#include <openssl/core_names.h>
#include <openssl/rand.h>
#include <string.h>
#include <time.h>

/* A key seals tickets for this many seconds, and opens them for as long again, which exceeds a session's life. */
enum { KEY_PERIOD = 12 * 60 * 60 };

static bool is_younger(const TicketKey *key, time_t age, time_t now)
{
    return key->made_at != 0 && now - key->made_at < age;
}

static bool find_sealing_key(TicketKeys *keys, TicketKey *key, time_t now)
{
    if (!is_younger(&keys->current, KEY_PERIOD, now)) {
        if (RAND_priv_bytes((unsigned char *)key, sizeof *key) != 1)
            return false;
        key->made_at = now;
        keys->previous = keys->current;
        keys->current = *key;
    }
    *key = keys->current;
    return true;
}

static bool find_opening_key(const TicketKeys *keys, TicketKey *key, time_t now, const unsigned char *name)
{
    *key = memcmp(name, keys->current.name, sizeof key->name) == 0 ? keys->current : keys->previous;
    return memcmp(name, key->name, sizeof key->name) == 0 && is_younger(key, 2 * KEY_PERIOD, now);
}

static bool apply(TicketKey *key, unsigned char *iv, EVP_CIPHER_CTX *cipher, EVP_MAC_CTX *mac, bool is_sealing)
{
    char digest[] = OSSL_DIGEST_NAME_SHA2_256;
    const OSSL_PARAM parameters[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest, 0),
        OSSL_PARAM_construct_octet_string(OSSL_MAC_PARAM_KEY, key->for_mac, sizeof key->for_mac),
        OSSL_PARAM_END,
    };
    return (!is_sealing || RAND_bytes(iv, EVP_MAX_IV_LENGTH) == 1) &&
           EVP_CipherInit_ex(cipher, EVP_aes_256_cbc(), NULL, key->for_cipher, iv, is_sealing) &&
           EVP_MAC_CTX_set_params(mac, parameters);
}

int cml_tls_ticket_keys_apply(TicketKeys *keys, unsigned char *name, unsigned char *iv, EVP_CIPHER_CTX *cipher,
                              EVP_MAC_CTX *mac, bool is_sealing)
{
    TicketKey key = {0};
    const time_t now = time(NULL);
    pthread_mutex_lock(&keys->mutex);
    const bool is_found = is_sealing ? find_sealing_key(keys, &key, now) : find_opening_key(keys, &key, now, name);
    pthread_mutex_unlock(&keys->mutex);
    if (is_sealing)
        memcpy(name, key.name, sizeof key.name);
    const bool is_applied = is_found && apply(&key, iv, cipher, mac, is_sealing);
    OPENSSL_cleanse(&key, sizeof key);
    if (is_applied)
        return 1;
    return is_found || is_sealing ? -1 : 0;
}

void cml_tls_ticket_keys_erase(TicketKeys *keys)
{
    pthread_mutex_lock(&keys->mutex);
    OPENSSL_cleanse(&keys->current, sizeof keys->current);
    OPENSSL_cleanse(&keys->previous, sizeof keys->previous);
    pthread_mutex_unlock(&keys->mutex);
}
