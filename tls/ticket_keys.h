/* The keys with which a server seals session tickets. Any thread may use them.
 *
 * Whoever learns a key can read the TLS 1.2 traffic of the sessions that it sealed. OpenSSL would use one key for the
 * life of the process; these keys are replaced twice a day. */
#ifndef TLS_TICKET_KEYS_H
#define TLS_TICKET_KEYS_H

#include <openssl/evp.h>
#include <pthread.h>
#include <stdbool.h>

typedef struct {
    unsigned char name[16]; /* which a ticket carries in the clear */
    unsigned char for_cipher[32], for_mac[32];
    time_t made_at; /* 0: there is no key */
} TicketKey;

typedef struct {
    pthread_mutex_t mutex; /* protects the keys */
    TicketKey current, previous;
} TicketKeys;

/* Sets up the cipher and the MAC to seal or open a ticket. The other arguments are those of a callback for
 * SSL_CTX_set_tlsext_ticket_key_evp_cb. Returns 1, or 0 if the ticket's key is unknown, or -1 on failure. */
int cml_tls_ticket_keys_apply(TicketKeys *keys, unsigned char *name, unsigned char *iv, EVP_CIPHER_CTX *cipher,
                              EVP_MAC_CTX *mac, bool is_sealing);

/* Erases the keys, so that no earlier ticket can be opened. */
void cml_tls_ticket_keys_erase(TicketKeys *keys);

#endif
