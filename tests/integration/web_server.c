/* web_server [CERTIFICATE [TRUSTED [CERTIFICATE...]]]: enough of HTTP/1.0 to test clients, on a free loopback port. It
 * uses TLS if it is given a certificate; an empty TRUSTED means none. It logs its port and how each connection ends.
 *
 *   /lines/N    the numbers from 1 to N       /hang      no answer; it logs when the client hangs up
 *   /cut/N      the same, with no end by TLS  /gather/N  answers once N such requests are open
 *   /moved      a redirect to /lines/3        /peak      the most that were ever open
 *   /endless    zeros without end             /who       what the TLS handshake has established
 *   /reload     the outcome of cml_tls_reload */
#include <cml/tls.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SUCCESS "HTTP/1.0 200 OK\r\n\r\n"

static cml_tls *tls;
static cml_tls_options tls_options;
static atomic_long open_now, peak;

static int say(cml_stream *stream, const char *text)
{
    return cml_stream_write_all(stream, text, strlen(text), NULL);
}

static int say_numbers(cml_stream *stream, long first, long last)
{
    CML_TRY(say(stream, SUCCESS));
    for (long number = first; number <= last; number++) {
        char line[32];
        snprintf(line, sizeof line, "%ld\n", number);
        CML_TRY(say(stream, line));
    }
    return CML_OK;
}

static int say_zeros(cml_stream *stream)
{
    static const char zeros[1 << 16];
    CML_TRY(say(stream, SUCCESS));
    for (;;)
        CML_TRY(cml_stream_write_all(stream, zeros, sizeof zeros, NULL));
}

/* Lingers, so that a client which opens too many is caught at it. */
static int gather(long wanted)
{
    const long count = ++open_now;
    for (long known = peak; count > known && !atomic_compare_exchange_weak(&peak, &known, count);) {
    }
    do
        CML_TRY(cml_sleep(CML_MS(20)));
    while (peak < wanted);
    open_now--;
    return CML_OK;
}

static int hang(cml_stream *stream)
{
    puts("hanging");
    char byte = 0;
    CML_TRY(cml_stream_read(stream, &byte, 1));
    puts("client hung up");
    return CML_OK;
}

static int say_who(cml_stream *stream)
{
    const cml_tls_info *info = NULL;
    CML_TRY(cml_tls_handshake(stream, &info));
    return cml_stream_printf(stream, SUCCESS "peer=%s host=%s protocol=%s resumed=%d\n", info->peer_name,
                             info->server_name, info->protocol, info->resumed);
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static int answer(cml_stream *stream, const char *request)
{
    const long number = strtol(request + strcspn(request, "0123456789"), NULL, 10);
    if (starts_with(request, "GET /lines/") || starts_with(request, "GET /cut/"))
        return say_numbers(stream, 1, number);
    if (starts_with(request, "GET /peak"))
        return say_numbers(stream, peak, peak);
    if (starts_with(request, "GET /endless"))
        return say_zeros(stream);
    if (starts_with(request, "GET /hang"))
        return hang(stream);
    if (starts_with(request, "GET /who"))
        return say_who(stream);
    if (starts_with(request, "GET /reload"))
        return cml_stream_printf(stream, SUCCESS "%d\n", cml_tls_reload(tls, &tls_options));
    if (starts_with(request, "GET /moved"))
        return say(stream, "HTTP/1.0 302 Found\r\nLocation: /lines/3\r\n\r\n");
    if (!starts_with(request, "GET /gather/"))
        return say(stream, "HTTP/1.0 404 Not Found\r\n\r\n");
    CML_TRY(gather(number));
    return say(stream, SUCCESS);
}

static int converse(cml_stream *stream)
{
    char request[1024];
    char header[1024];
    CML_TRY(cml_read_line(stream, request, sizeof request));
    for (ssize_t length = 3; length > 2;)
        CML_TRY(length = cml_read_line(stream, header, sizeof header));
    CML_TRY(answer(stream, request));
    return starts_with(request, "GET /cut/") ? cml_stream_flush(stream) : cml_stream_shutdown(stream);
}

static int serve(void *socket)
{
    cml_stream *stream = NULL;
    int status = tls ? cml_tls_open(&stream, tls, socket, NULL) : cml_stream_open(&stream, socket);
    if (status == CML_OK)
        status = converse(stream);
    printf("ended: %s\n", cml_tls_strerror(status));
    cml_release(stream);
    cml_release((cml_io *)socket);
    return CML_OK;
}

static int accept_all(void *options)
{
    if (options)
        CML_TRY(cml_tls_new(&tls, options));
    cml_io *listener = NULL;
    cml_address address;
    CML_TRY(cml_tcp_listen(&listener, "127.0.0.1", 0));
    CML_TRY(cml_local_address(listener, &address));
    printf("listening on 127.0.0.1:%d\n", cml_address_port(&address));
    for (;;) {
        cml_io *socket = NULL;
        CML_TRY(cml_accept(listener, &socket));
        CML_TRY(cml_spawn(serve, socket));
    }
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    tls_options = (cml_tls_options){.server = true, .certificate = argv[1], .protocols = "http/1.0,http/1.1"};
    if (argc > 2 && *argv[2])
        tls_options.trusted = argv[2];
    static cml_tls_identity identities[8];
    for (int i = 3; i < argc && tls_options.identity_count < sizeof identities / sizeof *identities; i++) {
        identities[tls_options.identity_count++].certificate = argv[i];
        tls_options.identities = identities;
    }
    fprintf(stderr, "web_server: %s\n", cml_tls_strerror(cml_run(accept_all, argc > 1 ? &tls_options : NULL, NULL)));
    return EXIT_FAILURE;
}
