/* A wire connects OpenSSL to a descriptor, through a BIO that keeps no buffer while the connection is idle.
 *
 * After an SSL_write that could not finish, OpenSSL allows only a repetition of that call, which would hold up
 * the reader. So the BIO accepts every write, and keeps what the descriptor does not take. The BIO also gathers full
 * records, since more will most likely follow. */
#ifndef TLS_WIRE_H
#define TLS_WIRE_H

#include <cml/tls.h>
#include <openssl/bio.h>

/* Starts out zeroed, except for `io`. */
typedef struct {
    cml_io *io;   /* borrowed from the stream */
    char *unsent; /* NULL after a flush */
    size_t length, capacity;
    int input_status;  /* why the latest read found nothing, or CML_OK if it found bytes */
    int failure;       /* why a write could not be accepted, which is fatal */
    bool is_gathering; /* until the next flush, small records are kept too, so that they share a system call */
} Wire;

/* Returns a new BIO for the wire, or NULL without memory. The wire must outlast the BIO. */
BIO *cml_tls_wire_bio(Wire *wire);

/* Returns NULL if the BIO is of another kind. */
Wire *cml_tls_wire_of(BIO *bio);

/* Returns CML_OK once nothing is unsent, or else the status of cml_transport_write. */
int cml_tls_wire_flush(Wire *wire);

/* As cml_tls_wire_flush, but only if the wire has gathered enough for a write of the descriptor. */
int cml_tls_wire_make_room(Wire *wire);

/* Discards the unsent bytes. */
void cml_tls_wire_clear(Wire *wire);

#endif
