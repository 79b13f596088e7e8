/* hedged [MS | broken]...: starts loopback replicas that answer after MS milliseconds, or hang up, and sends them a
 * hedged request: the client asks one replica, and asks another whenever the answer is slow. Copy ask_replica and
 * ask_hedged. */
#include <cml.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_REPLICAS = 16, PATIENCE_MS = 100, BROKEN = -1, LINE_BYTES = 256 };

typedef struct {
    cml_address address;
    char answer[LINE_BYTES];
} Attempt;

/* An attempt that loses the race is canceled wherever it waits, and closes its connection as it returns. */
static int ask_replica(void *arg)
{
    Attempt *attempt = arg;
    cml_io *socket = NULL;
    CML_DEFER_RELEASE(socket);
    CML_TRY(cml_connect(&socket, &attempt->address, 1));
    cml_stream *stream = NULL;
    CML_DEFER_RELEASE(stream);
    CML_TRY(cml_stream_open(&stream, socket));

    CML_TRY(cml_write_all(socket, "ping\n", strlen("ping\n"), NULL));
    const ssize_t length = cml_read_line(stream, attempt->answer, sizeof attempt->answer);
    CML_TRY(length);
    return length > 0 && attempt->answer[length - 1] == '\n' ? CML_OK : -ENODATA;
}

/* Returns the index of the first attempt to get an answer. The request must be safe to repeat. */
static int ask_hedged(Attempt *attempts, size_t count)
{
    cml_racer racers[MOST_REPLICAS];
    for (size_t i = 0; i < count; i++)
        racers[i] = (cml_racer){.fn = ask_replica, .arg = &attempts[i], .delay = (cml_time)i * CML_MS(PATIENCE_MS)};
    return cml_race(racers, count);
}

typedef struct {
    size_t number;
    long delay_ms; /* or BROKEN */
    cml_io *listener;
} Replica;

typedef struct {
    Replica replicas[MOST_REPLICAS];
    size_t count;
} Cluster;

/* The client sends nothing after its question, so the next read returns when the client has gone. */
static int work(const Replica *replica, cml_stream *stream)
{
    enum { DONE, ABANDONED };
    char line[LINE_BYTES];
    const ssize_t length = cml_read_line(stream, line, sizeof line);
    if (length <= 0)
        return (int)length;
    if (replica->delay_ms == BROKEN) {
        printf("replica %zu: is broken, and hangs up\n", replica->number);
        return CML_OK;
    }
    printf("replica %zu: needs %ld ms\n", replica->number, replica->delay_ms);
    const cml_choice choice = cml_choose(cml_after(CML_MS(replica->delay_ms)), cml_on_stream_read(stream, line, 1));
    if (choice.index == DONE)
        return cml_write_all(cml_stream_io(stream), "pong\n", strlen("pong\n"), NULL);
    if (choice.index == ABANDONED)
        printf("replica %zu: saw its connection close, and stopped\n", replica->number);
    return (int)choice.result;
}

/* Serves one connection. If none comes, returns CML_CLOSED, which a group does not count as an error. */
static int run_replica(void *arg)
{
    const Replica *replica = arg;
    cml_io *socket = NULL;
    CML_DEFER_RELEASE(socket);
    CML_TRY(cml_accept(replica->listener, &socket));
    cml_stream *stream = NULL;
    CML_DEFER_RELEASE(stream);
    CML_TRY(cml_stream_open(&stream, socket));
    const int status = work(replica, stream);
    return status == -ECONNRESET || status == -EPIPE ? CML_OK : status;
}

static int start_replica(cml_group *group, Replica *replica, cml_address *address)
{
    CML_TRY(cml_tcp_listen(&replica->listener, "127.0.0.1", 0));
    if (!cml_own(replica->listener))
        return -ENOMEM;
    CML_TRY(cml_local_address(replica->listener, address));
    return cml_group_spawn(group, run_replica, replica);
}

static int ask_cluster(cml_group *group, void *arg)
{
    Cluster *cluster = arg;
    Attempt attempts[MOST_REPLICAS];
    for (size_t i = 0; i < cluster->count; i++)
        CML_TRY(start_replica(group, &cluster->replicas[i], &attempts[i].address));

    printf("client: asks one more replica every %d ms\n", PATIENCE_MS);
    const cml_time start = cml_now();
    const int winner = ask_hedged(attempts, cluster->count);
    CML_TRY(winner);
    const long elapsed_ms = (long)((cml_now() - start) / CML_MS(1));
    printf("client: after %ld ms, replica %d said %s", elapsed_ms, winner + 1, attempts[winner].answer);

    /* Closing the listeners ends the replicas that were never asked. The others stop when their connections close. */
    for (size_t i = 0; i < cluster->count; i++)
        cml_close(cluster->replicas[i].listener);
    return CML_OK;
}

static int start(void *cluster)
{
    return cml_with_group(CML_TOGETHER, ask_cluster, cluster);
}

static bool add_replica(Cluster *cluster, const char *text)
{
    char *end = NULL;
    const long delay_ms = strtol(text, &end, 10);
    const bool is_delay = end != text && *end == '\0' && delay_ms >= 0 && delay_ms <= INT32_MAX;
    if (cluster->count == MOST_REPLICAS || (!is_delay && strcmp(text, "broken") != 0))
        return false;
    Replica *replica = &cluster->replicas[cluster->count++];
    *replica = (Replica){.number = cluster->count, .delay_ms = is_delay ? delay_ms : BROKEN};
    return true;
}

int main(int argc, char **argv)
{
    static char *const usual[] = {"30000", "broken", "30000", "20", NULL};
    Cluster cluster = {0};
    for (char *const *text = argc > 1 ? argv + 1 : usual; *text; text++) {
        if (!add_replica(&cluster, *text)) {
            fprintf(stderr, "usage: hedged [MS | broken]..., for at most %d replicas\n", MOST_REPLICAS);
            return EXIT_FAILURE;
        }
    }
    const int status = cml_run(start, &cluster, NULL);
    if (status < 0)
        fprintf(stderr, "hedged: %s\n", cml_strerror(status));
    return status < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
