/* tls_client HOST PORT PATH [TRUSTED [CERTIFICATE [COUNT]]]: asks for the path by HTTP/1.0 through TLS, on COUNT
 * connections in turn. It prints each answer, and logs what each handshake has established. */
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

static int visit(const cml_tls *tls, char **argv)
{
    cml_stream *stream = NULL;
    CML_DEFER_RELEASE(stream);
    CML_TRY(cml_tls_connect(&stream, tls, argv[1], (uint16_t)strtol(argv[2], NULL, 10)));
    const cml_tls_info *info = NULL;
    CML_TRY(cml_tls_handshake(stream, &info));
    fprintf(stderr, "peer=%s protocol=%s resumed=%d\n", info->peer_name, info->protocol, info->resumed);
    CML_TRY(exchange(stream, argv[3]));
    /* Without close_notify, s_server would forget the session. The server may have left already. */
    const int status = cml_stream_shutdown(stream);
    return status == -EPIPE || status == -ECONNRESET || status == -ENOTCONN ? CML_OK : status;
}

static int ask(void *arg)
{
    char **argv = arg;
    const char *certificate = argv[4] ? argv[5] : NULL;
    const cml_tls_options options = {.trusted = argv[4], .certificate = certificate, .protocols = "http/1.0,other"};
    cml_tls *tls = NULL;
    CML_DEFER_RELEASE(tls);
    CML_TRY(cml_tls_new(&tls, &options));
    for (long left = certificate && argv[6] ? strtol(argv[6], NULL, 10) : 1; left > 0; left--)
        CML_TRY(visit(tls, argv));
    return CML_OK;
}

int main(int argc, char **argv)
{
    const int status = argc >= 4 && argc <= 7 ? cml_run(ask, argv, NULL) : -EINVAL;
    if (status < 0)
        fprintf(stderr, "%s\n", cml_tls_strerror(status));
    return status < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
