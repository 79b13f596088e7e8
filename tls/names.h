/* Host names, and the names in certificates. Any of them may come from a peer, so none is trusted to be plain text. */
#ifndef TLS_NAMES_H
#define TLS_NAMES_H

#include <openssl/ssl.h>
#include <stdbool.h>

enum { HOST_NAME_SIZE = TLSEXT_MAXLEN_host_name + 1 };

/* Returns whether UTF-8 text is free of NULs, control characters, and the characters that break or reorder a line. */
bool cml_tls_is_plain_text(const unsigned char *text, size_t length);

/* Copies a host name in lower case and without a final dot. The name need not end in a NUL. Returns false, and stores
 * an empty string, if the name is empty or too long, or holds a NUL. */
bool cml_tls_fold_host_name(char folded[HOST_NAME_SIZE], const char *name, size_t length);

/* Stores the folded host name that the client asked for, or an empty string if it sent no well-formed name. */
void cml_tls_server_name(char name[HOST_NAME_SIZE], const SSL *ssl);

/* Returns the subject's last common name, which is the most specific, or NULL. */
const ASN1_STRING *cml_tls_common_name(const X509 *certificate);

/* Stores the name of the certificate's holder, which the caller frees with OPENSSL_free. Stores NULL if the certificate
 * has no name, or if the name is not plain text. Returns a status. */
int cml_tls_holder_name(char **out, const X509 *certificate);

#endif
