/* tls_client HOST PORT PATH [TRUSTED]: asks for the path by HTTP/1.0 through TLS, and prints the whole answer. */
#include <cml/tls.h>
#include <stdio.h>
#include <stdlib.h>

static int exchange(cml_stream *stream, const char *path)
{
    char bytes[4096];
    const int length = snprintf(bytes, sizeof bytes, "GET %.1000s HTTP/1.0\r\n\r\n", path);
    CML_TRY(cml_stream_write_all(stream, bytes, (size_t)length, NULL));
    CML_TRY(cml_stream_flush(stream));
    ssize_t count;
    while ((count = cml_stream_read(stream, bytes, sizeof bytes)) > 0)
        fwrite(bytes, 1, (size_t)count, stdout);
    return (int)count;
}

static int ask(void *arg)
{
    char **argv = arg;
    cml_tls *tls = NULL;
    CML_TRY(cml_tls_new(&tls, &(cml_tls_options){.trusted = argv[4]}));
    cml_stream *stream = NULL;
    const int status = cml_tls_connect(&stream, tls, argv[1], (uint16_t)strtol(argv[2], NULL, 10));
    cml_tls_free(tls);
    CML_TRY(status);
    return cml_own(stream) ? exchange(stream, argv[3]) : -ENOMEM;
}

int main(int argc, char **argv)
{
    const int status = argc == 4 || argc == 5 ? cml_run(ask, argv, NULL) : -EINVAL;
    if (status < 0)
        fprintf(stderr, "%s\n", cml_tls_strerror(status));
    return status < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
