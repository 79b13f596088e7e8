/* TCP and UDP on loopback. */
#include "parts.h"

enum { BACKENDS = 4, REQUEST_COST = 5 * NS_PER_US, HOG_STEP = 100 * NS_PER_US, DATAGRAMS_IN_FLIGHT = 32 };

/* Written before any client starts. */
static uint16_t server_port;
static request_chan backend_requests;

static uint16_t port_of(cml_io *io)
{
    cml_address address;
    must(cml_local_address(io, &address));
    return cml_address_port(&address);
}

struct acceptor {
    cml_io *listener;
    cml_fn *handler;
};

static int accept_all(void *arg)
{
    const struct acceptor *acceptor = arg;
    for (cml_io *connection; cml_accept(acceptor->listener, &connection) == CML_OK;)
        must(cml_spawn(acceptor->handler, connection));
    return CML_OK;
}

uint16_t serve_with(cml_fn *handler)
{
    struct acceptor acceptor = {.handler = handler};
    must(cml_tcp_listen(&acceptor.listener, "127.0.0.1", 0));
    must(cml_spawn_copy(accept_all, &acceptor));
    return port_of(acceptor.listener);
}

static cml_io *dial(void)
{
    cml_io *connection = NULL;
    must(cml_tcp_connect(&connection, "127.0.0.1", server_port));
    return connection;
}

static int forward_requests(void *connection)
{
    int_chan reply = int_chan_new(1);
    for (int64_t value; cml_read(connection, &value, sizeof value) == sizeof value;) {
        must(cml_send(backend_requests, (struct request){value, reply}));
        value = get(reply);
        must(cml_write_all(connection, &value, sizeof value, NULL));
    }
    return CML_OK;
}

/* Computes for as long as the load lasts, once the load's connections are open. */
static int hog(void *arg)
{
    (void)arg;
    const bool yields = given.param[2] > 0;
    must(cml_sleep(CML_MS(20)));
    for (const cml_time end = cml_now() + CML_SECONDS(given.n) / given.param[0]; cml_now() < end;) {
        work(1, HOG_STEP);
        if (yields)
            must(cml_yield());
    }
    return CML_OK;
}

/* Runs the load to its end, and returns the 99th percentile of its latencies. */
static double run_load(void)
{
    char path[PATH_MAX];
    char port[8];
    char count[24];
    char rate[24];
    snprintf(port, sizeof port, "%" PRIu16, server_port);
    snprintf(count, sizeof count, "%" PRId64, given.n);
    snprintf(rate, sizeof rate, "%" PRId64, given.param[0]);
    const char *const argv[] = {bench_file(path, "load-client"), port, count, rate, NULL};
    cml_process *load = NULL;
    must(cml_process_start(&load, argv, &(cml_process_options){.output = {.kind = CML_STDIO_PIPE}}));
    char figure[32] = "";
    must(cml_read(cml_process_output(load), figure, sizeof figure - 1));
    if (must(cml_process_wait(load)) != EXIT_SUCCESS)
        die("the load failed");
    return strtod(figure, NULL);
}

/* server-RATE-H-Y */
static void server(void)
{
    const bool is_paced = given.param[0] > 0;
    if (!is_paced && given.param[1] > 0)
        die("computing threads need a rate");
    backend_requests = start_responders(BACKENDS, REQUEST_COST);
    for (int64_t i = 0; i < given.param[1]; i++)
        must(cml_spawn(hog, NULL));
    server_port = serve_with(forward_requests);
    const double p99 = run_load();
    if (is_paced)
        report_figure(p99, "p99-ns", given.n);
    report_wall(given.n);
}

static int echo_back(void *arg)
{
    cml_io *connection = arg;
    char bytes[64];
    for (ssize_t got; (got = cml_read(connection, bytes, sizeof bytes)) > 0;)
        must(cml_write_all(connection, bytes, (size_t)got, NULL));
    cml_release(connection);
    return CML_OK;
}

static void ask(cml_io *connection, int64_t value)
{
    int64_t back = 0;
    must(cml_write_all(connection, &value, sizeof value, NULL));
    check(cml_read(connection, &back, sizeof back), sizeof back);
    check(back, value);
}

static void ask_on_one_connection(int64_t index)
{
    (void)index;
    cml_io *connection = dial();
    for (int64_t i = 0; i < given.n; i++)
        ask(connection, i);
}

static void ask_on_new_connections(int64_t index)
{
    (void)index;
    for (int64_t i = 0; i < given.n; i++) {
        cml_io *connection = dial();
        ask(connection, i);
        reset_on_close(cml_io_fd(connection));
        cml_release(connection);
    }
}

static void echo_to(void (*client)(int64_t index))
{
    server_port = serve_with(echo_back);
    run_all(given.param[0], client);
    report_wall(given.param[0] * given.n);
}

/* tcprr-T */
static void round_trips(void)
{
    echo_to(ask_on_one_connection);
}

/* churn-T */
static void churn(void)
{
    echo_to(ask_on_new_connections);
}

static int pour(void *arg)
{
    static char chunk[CHUNK_BYTES];
    cml_io *connection = arg;
    for (int64_t i = 0; i < given.n; i++)
        must(cml_write_all(connection, chunk, sizeof chunk, NULL));
    cml_release(connection);
    return CML_OK;
}

static void tcp_bulk(void)
{
    static char chunk[CHUNK_BYTES];
    server_port = serve_with(pour);
    cml_io *connection = dial();
    int64_t total = 0;
    for (ssize_t got; (got = must(cml_read(connection, chunk, sizeof chunk))) > 0;)
        total += got;
    check(total, given.n * CHUNK_BYTES);
    report_wall(given.n);
}

static int echo_datagrams(void *io)
{
    while (true) {
        int64_t value;
        cml_datagram datagram = {.data = &value, .size = sizeof value};
        must(cml_recv_from(io, &datagram));
        must(cml_send_to(io, &datagram));
    }
    return CML_OK;
}

static void udp(void)
{
    cml_io *far = NULL;
    cml_io *near = NULL;
    must(cml_udp_bind(&far, "127.0.0.1", 0));
    must(cml_udp_connect(&near, "127.0.0.1", port_of(far)));
    must(cml_spawn(echo_datagrams, far));
    int64_t all = 0;
    for (int64_t value = 1; value <= given.n + DATAGRAMS_IN_FLIGHT; value++) {
        int64_t back = 0;
        if (value > DATAGRAMS_IN_FLIGHT)
            must(cml_read(near, &back, sizeof back));
        all ^= back;
        if (value <= given.n)
            must(cml_write(near, &value, sizeof value));
    }
    check(all, xor_up_to(given.n));
    report_wall(given.n);
}

const struct family socket_families[] = {
    {"server", 1, server},    {"tcprr", 1, round_trips}, {"churn", 1, churn},
    {"tcpbulk", 0, tcp_bulk}, {"udp", 0, udp},           {0},
};
