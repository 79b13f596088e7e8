/* Certificates and files that a test makes for itself, in the folder of the other certificates. Each function returns
 * the path of a new file, which is valid until the test ends. */
#ifndef TESTS_TLS_ISSUER_H
#define TESTS_TLS_ISSUER_H

#include "tls_pairs.h"

typedef struct {
    const char *name;         /* the common name, as raw UTF-8; NULL: none */
    int name_length;          /* 0: up to the NUL */
    const char *last_name;    /* a second common name */
    const char *alternatives; /* as in "DNS:a.test,URI:b:c" */
    long serial;
    long seconds;      /* until the certificate expires; 0: a day */
    int padding;       /* the bytes of a comment that makes the certificate large */
    unsigned rsa_bits; /* 0: a key on P-256 */
} Holder;

/* Writes a certificate that authority.crt has signed, and its key. */
#define issue(...) issue_to((Holder){__VA_ARGS__})
const char *issue_to(Holder holder);

/* Writes a revocation list of authority.crt that holds the serial number. */
const char *revoke_serial(long serial);

/* Writes the parts one after another. A part that starts with '<' stands for the contents of the file that it names. */
#define compose(...) compose_from((const char *[]){__VA_ARGS__, NULL})
const char *compose_from(const char *const *parts);

/* Returns '<' and the path, as a part for compose. */
const char *contents_of(const char *path);

#endif
