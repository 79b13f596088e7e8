/* The application protocols that a side offers or accepts through ALPN. */
#ifndef TLS_PROTOCOLS_H
#define TLS_PROTOCOLS_H

#include <openssl/ssl.h>

/* The names as TLS sends them, each after a byte that holds its length. A zeroed list is empty. */
typedef struct {
    unsigned char *bytes; /* from malloc */
    unsigned length;
} Protocols;

/* Parses names that are separated by commas. NULL gives an empty list. Returns a status; the caller frees `bytes` even
 * after a failure. */
int cml_tls_protocols_parse(Protocols *protocols, const char *text);

/* Selects the first of a server's protocols that the client offers. Returns what an ALPN callback returns. */
int cml_tls_protocols_select(const Protocols *own, const unsigned char **name, unsigned char *name_length,
                             const unsigned char *offered, unsigned offered_length);

#endif
