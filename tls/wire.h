/* The way from OpenSSL to a descriptor: a BIO that keeps no buffer while the connection is idle.
 *
 * After an SSL_write that could not finish, OpenSSL allows no other call than the same one again, which would hold up
 * the reader. So the BIO accepts every write, and keeps what the descriptor does not take. */
#ifndef TLS_WIRE_H
#define TLS_WIRE_H

#include <cml/tls.h>
#include <openssl/bio.h>

/* Starts out zeroed, except for `io`. */
typedef struct {
    cml_io *io;   /* borrowed from the stream */
    char *unsent; /* NULL while `length` is 0 */
    size_t length;
    int input_status; /* why the latest read found nothing, or CML_OK if it found bytes */
    int failure;      /* why a write could not be accepted, which is fatal */
} Wire;

/* Returns a new BIO for the wire, or NULL without memory. The wire must outlast the BIO. */
BIO *cml_tls_wire_bio(Wire *wire);

/* Returns CML_OK once nothing is unsent, or else the status of cml_transport_write. */
int cml_tls_wire_flush(Wire *wire);

/* Drops what is unsent. */
void cml_tls_wire_clear(Wire *wire);

#endif
