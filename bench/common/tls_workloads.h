/* The mixed workloads on TLS, for any kind of thread. The file that includes this one defines the tls_ functions
 * declared first. */
#ifndef BENCH_TLS_WORKLOADS_H
#define BENCH_TLS_WORKLOADS_H

#include "mixed.h"

/* As in Go's program. The system's OpenSSL configuration may prefer a slower group. */
#define TLS_GROUP "X25519"

enum { TLS_CLIENTS = 4 };

/* Sets up both sides from a file that holds a certificate and its key, and starts the server. For each connection the
 * server reads a count, sends one byte and then that many chunks, and waits for the client to leave. */
static void tls_start(const char *pem_path);

/* Connects, asks for that many chunks, reads the whole reply, and resets the connection. */
static void tls_fetch(int64_t chunks);

static void start_untimed(void)
{
    char path[PATH_MAX];
    tls_start(bench_file(path, "test.pem"));
    restart_clocks();
}

static void shake_hands_repeatedly(int64_t index)
{
    (void)index;
    for (int64_t i = 0; i < given.n; i++)
        tls_fetch(0);
}

static void handshakes(void)
{
    start_untimed();
    run_all(TLS_CLIENTS, shake_hands_repeatedly);
    report_wall(TLS_CLIENTS * given.n);
}

static void bulk_transfer(void)
{
    start_untimed();
    tls_fetch(given.n);
    report_wall(given.n);
}

#endif
