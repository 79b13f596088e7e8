#include "pem_file.h"

#include <openssl/err.h>
#include <string.h>

#include "status.h"

/* Room for very long revocation lists, and yet an end to reading a device by mistake. */
enum { LARGEST_FILE = 256 * 1024 * 1024 };

/* OpenSSL silently skips a block whose first line is indented, or follows a byte order mark in the middle of a file, as
 * when files are joined. So the lines are copied without either. */
static int copy_lines(BIO *text, BIO *file)
{
    static const char mark[] = "\xEF\xBB\xBF";
    char line[1024];
    int status = CML_OK;
    for (size_t lines_size = 0; status == CML_OK && BIO_gets(file, line, sizeof line) > 0;) {
        const char *start = strncmp(line, mark, strlen(mark)) == 0 ? line + strlen(mark) : line;
        start += strspn(start, " \t");
        if ((lines_size += strlen(line)) > LARGEST_FILE)
            status = CML_TLS_BAD_FILE;
        else if (*start && BIO_puts(text, start) <= 0)
            status = -ENOMEM;
    }
    OPENSSL_cleanse(line, sizeof line);
    /* Otherwise a read has failed, or a line starts with a NUL. */
    return status == CML_OK && !BIO_eof(file) ? CML_TLS_BAD_FILE : status;
}

int cml_tls_read_pem(const char *path, int (*parse)(BIO *text, void *arg), void *arg)
{
    BIO *file = BIO_new_file(path, "re");
    BIO *text = file ? BIO_new(BIO_s_mem()) : NULL; /* which erases its memory when freed */
    int status = text ? copy_lines(text, file) : cml_tls_setup_failure();
    if (status == CML_OK) {
        BIO_set_mem_eof_return(text, 0);
        status = parse(text, arg);
    }
    BIO_free(text);
    BIO_free(file);
    ERR_clear_error();
    return status;
}

int cml_tls_refuse_passphrase(char *buffer, int size, int is_writing, void *arg)
{
    (void)is_writing;
    (void)arg;
    memset(buffer, 0, (size_t)size);
    return -1;
}
