/* PEM files, as editors save them. */
#ifndef TLS_PEM_FILE_H
#define TLS_PEM_FILE_H

#include <openssl/bio.h>

/* Reads a file, and calls parse(text, arg) on its text. Returns parse's status, or the reason why the file could not be
 * read. Blocks. */
int cml_tls_read_pem(const char *path, int (*parse)(BIO *text, void *arg), void *arg);

/* A pem_password_cb that fails. By default OpenSSL would ask for the passphrase at the terminal. */
int cml_tls_refuse_passphrase(char *buffer, int size, int is_writing, void *arg);

#endif
