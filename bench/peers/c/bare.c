/* The mixed workloads on files and TLS, with nothing around the system's calls, stdio and OpenSSL. */
#include "crew.h"

typedef int file_handle;

#include "../../common/file_workloads.h"
#include "../../common/tls_workloads.h"
#include "loopback.h"

#include <openssl/ssl.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static file_handle file_open(const char *path, int flags)
{
    int fd = open(path, flags | O_CLOEXEC, SCRATCH_MODE);
    if (fd < 0)
        die("cannot open a file");
    return fd;
}

static int64_t file_read(file_handle file, void *buffer, size_t size)
{
    return read(file, buffer, size);
}

static int64_t file_write(file_handle file, const void *buffer, size_t size)
{
    return write(file, buffer, size);
}

static void file_close(file_handle file)
{
    close(file);
}

static void read_each_line(int64_t index)
{
    (void)index;
    char line[2 * LINE_BYTES];
    for (int64_t i = 0; i < given.n; i++)
        check(fgets(line, sizeof line, stdin) && line[LINE_BYTES - 1] == '\n', true);
}

static void write_each_line(int64_t index)
{
    char path[PATH_MAX];
    FILE *stream = allocated(fdopen(file_open(scratch_file(path, index), O_WRONLY | O_CREAT), "w"));
    for (int64_t i = 0; i < given.n; i++)
        check((int64_t)fwrite(sample_line, 1, LINE_BYTES, stream), LINE_BYTES);
    check(fflush(stream), 0);
}

/* stdio runs on a second thread, because glibc skips its locks while a process has only one. */
static void read_lines(void)
{
    run_all(1, read_each_line);
    report_wall(given.n);
}

static void write_lines(void)
{
    run_all(1, write_each_line);
    report_wall(given.n);
}

/* Written before any client starts. */
static SSL_CTX *server_side, *client_side;
static int listener;
static uint16_t server_port;

static SSL *tls_on(SSL_CTX *side, int fd)
{
    SSL *tls = allocated(SSL_new(side));
    check(SSL_set_fd(tls, fd), 1);
    return tls;
}

static void *serve_connections(void *arg)
{
    static const char chunk[CHUNK_BYTES];
    for (int fd; (fd = accept(listener, NULL, NULL)) >= 0;) {
        send_at_once(fd);
        SSL *tls = tls_on(server_side, fd);
        int64_t chunks = 0;
        check(SSL_accept(tls), 1);
        check(SSL_read(tls, &chunks, sizeof chunks), sizeof chunks);
        check(SSL_write(tls, chunk, 1), 1);
        for (int64_t i = 0; i < chunks; i++)
            check(SSL_write(tls, chunk, sizeof chunk), sizeof chunk);
        check(SSL_read(tls, &chunks, sizeof chunks) > 0, false);
        SSL_free(tls);
        close(fd);
    }
    return arg;
}

static void tls_start(const char *pem_path)
{
    signal(SIGPIPE, SIG_IGN);
    server_side = allocated(SSL_CTX_new(TLS_server_method()));
    client_side = allocated(SSL_CTX_new(TLS_client_method()));
    check(SSL_CTX_use_certificate_chain_file(server_side, pem_path), 1);
    check(SSL_CTX_use_PrivateKey_file(server_side, pem_path, SSL_FILETYPE_PEM), 1);
    check(SSL_CTX_load_verify_file(client_side, pem_path), 1);
    SSL_CTX_set_verify(client_side, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_num_tickets(server_side, 0); /* every program makes full handshakes */
    check(SSL_CTX_set1_groups_list(server_side, TLS_GROUP), 1);
    check(SSL_CTX_set1_groups_list(client_side, TLS_GROUP), 1);
    SSL_CTX_set_session_cache_mode(server_side, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_read_ahead(server_side, 1);
    SSL_CTX_set_read_ahead(client_side, 1);

    struct sockaddr_in address = loopback_address(0);
    socklen_t size = sizeof address;
    listener = socket(AF_INET, SOCK_STREAM, 0);
    check(bind(listener, (struct sockaddr *)&address, size), 0);
    check(listen(listener, SOMAXCONN), 0);
    check(getsockname(listener, (struct sockaddr *)&address, &size), 0);
    server_port = ntohs(address.sin_port);
    for (int i = 0; i < TLS_CLIENTS; i++)
        check(pthread_create(&(pthread_t){0}, NULL, serve_connections, NULL), 0);
}

static void tls_fetch(int64_t chunks)
{
    static char discarded[CHUNK_BYTES]; /* never read, so the clients may share the buffer */
    int fd = connect_to_loopback(server_port);
    SSL *tls = tls_on(client_side, fd);
    check(X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), "127.0.0.1"), 1);
    check(SSL_connect(tls), 1);
    check(SSL_write(tls, &chunks, sizeof chunks), sizeof chunks);
    for (int64_t left = chunks * CHUNK_BYTES + 1; left > 0;) {
        const int got = SSL_read(tls, discarded, sizeof discarded);
        check(got > 0, true);
        left -= got;
    }
    reset_on_close(fd);
    SSL_free(tls);
    close(fd);
}

int main(int argc, char **argv)
{
    static const struct family families[] = {
        {"fileread", 2, file_reads},     {"filewrite", 2, file_writes}, {"fileopen", 1, file_opens},
        {"smallfile", 1, small_files},   {"readlines", 0, read_lines},  {"writelines", 0, write_lines},
        {"tlshandshake", 0, handshakes}, {"tlsbulk", 0, bulk_transfer}, {0},
    };
    return crew_main(parse_args(argc, argv), families);
}
