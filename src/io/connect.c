/* Connecting, by Happy Eyeballs (RFC 8305).
 *
 * A branch has one commit point, so the whole race is one event. Each attempt on that event takes the race as far as
 * possible without blocking, and commits only to the race's outcome. The lookup and all of the sockets open one gate.
 */
#include "base/memory.h"
#include "io/lookup.h"
#include "io/socket.h"
#include "os/socket_queues.h"
#include "os/syscalls.h"

#define DEFAULT_STAGGER CML_MS(250)   /* the head start that RFC 8305 recommends */
#define FULL_LISTENER_PAUSE CML_MS(5) /* no notice tells when a Unix listener has room again */

/* Bounds the sockets of one race. With so many sockets in flight, the oldest gives way to the next. */
enum { MOST_RUNNERS = CML_MOST_ADDRESSES };

typedef struct {
    const cml_address *address;
    bool is_registered;
} Runner;

typedef struct {
    Readiness *readiness;
    Lookup *lookup;               /* may be NULL */
    const cml_address *addresses; /* NULL until the lookup has ended */
    size_t count, started;
    cml_time stagger;
    cml_time next_start;
    int error;
    cml_io *connection; /* made beforehand, so that nothing can fail after the commit */
    size_t running;
    struct pollfd sockets[MOST_RUNNERS];
    Runner runners[MOST_RUNNERS]; /* in step with the sockets */
    Timer timer;
} Race;

static Gate *gate_of(const Race *race)
{
    return &race->readiness->gates[WRITING];
}

/* Removes a runner from the race, and returns its socket. */
static int take_out(Race *race, size_t index)
{
    const int fd = race->sockets[index].fd;
    race->running--;
    for (size_t i = index; i < race->running; i++) {
        race->sockets[i] = race->sockets[i + 1];
        race->runners[i] = race->runners[i + 1];
    }
    return fd;
}

static void note_failure(Race *race, int status)
{
    if (race->error == CML_OK || is_unusable_address(race->error))
        race->error = status;
    race->next_start = 0;
}

static void start_next(Race *race, cml_time now)
{
    const cml_address *address = &race->addresses[race->started];
    const int fd = cml_socket_for(address, SOCK_STREAM);
    const int status = fd < 0 ? fd : (int)or_errno(connect(fd, &address_view(address)->any, address->size));
    if (status == -EAGAIN && address_family(address) == AF_UNIX) {
        close_fd(fd);
        race->next_start = now + FULL_LISTENER_PAUSE;
        return;
    }
    race->started++;
    if (status != CML_OK && status != -EINPROGRESS) {
        close_fd(fd);
        note_failure(race, status == -EAGAIN ? -EADDRNOTAVAIL : status);
        return;
    }
    if (race->running == MOST_RUNNERS)
        close_fd(take_out(race, 0));
    race->sockets[race->running] = (struct pollfd){.fd = fd, .events = POLLOUT};
    race->runners[race->running++] = (Runner){address, false};
    race->next_start = time_after(now, race->stagger);
}

/* Resets a socket that has connected to itself, so that it leaves no TIME_WAIT state on the server's port. */
static int refuse_self_connection(int fd, const cml_address *address)
{
    if (!cml_socket_meets_itself(fd, address))
        return CML_OK;
    cml_tcp_doom(fd);
    return -ECONNREFUSED;
}

/* Returns CML_OK if the runner has connected, -EAGAIN if the gate will tell, or the runner's error. */
static int judge(Race *race, size_t index)
{
    const struct pollfd *entry = &race->sockets[index];
    if (entry->revents) {
        const int error = entry->revents == POLLOUT ? 0 : socket_option(entry->fd, SOL_SOCKET, SO_ERROR);
        CML_TRY(error);
        return error != 0 ? -error : refuse_self_connection(entry->fd, race->runners[index].address);
    }
    if (!race->runners[index].is_registered)
        CML_TRY(cml_reactor_add(entry->fd, NOTICE_WRITABLE, race->readiness));
    race->runners[index].is_registered = true;
    return -EAGAIN;
}

/* Drops the runners that have failed. Returns CML_OK once there is a winner, and otherwise NOT_READY or the error of
 * poll. */
static ssize_t find_winner(Race *race)
{
    if (race->running > 0)
        CML_TRY(poll_now(race->sockets, race->running));
    for (size_t i = 0; i < race->running;) {
        const int status = judge(race, i);
        if (status == -EAGAIN) {
            i++;
            continue;
        }
        const Runner runner = race->runners[i];
        const int fd = take_out(race, i);
        if (status == CML_OK) {
            if (runner.is_registered)
                cml_reactor_remove(fd);
            cml_io_fill(race->connection, fd, (Traits){.is_socket = true, .is_tcp = address_is_ip(runner.address)});
            return CML_OK;
        }
        close_fd(fd);
        note_failure(race, status);
    }
    return NOT_READY;
}

static ssize_t attempt(Host *host, const cml_event *event)
{
    (void)host;
    Race *race = event->data_;
    gate_shut(gate_of(race), gate_notices(gate_of(race)));
    if (!race->addresses) {
        if (!lookup_has_ended(race->lookup))
            return NOT_READY;
        CML_TRY(race->lookup->result);
        race->addresses = race->lookup->addresses;
        race->count = (size_t)race->lookup->result;
    }
    for (const cml_time now = run_now();; start_next(race, now)) {
        const ssize_t result = find_winner(race);
        if (result != NOT_READY)
            return result;
        if (race->started == race->count)
            return race->running > 0 ? NOT_READY : race->error;
        if (now < race->next_start)
            return NOT_READY;
    }
}

static bool has_more_to_start(const Race *race)
{
    return race->started < race->count && race->next_start != CML_FOREVER;
}

static bool enrol(Host *host, Offer *offer)
{
    Race *race = offer->data;
    if (!cml_gate_enrol(host, gate_of(race), offer))
        return false;
    host->worker->clock_holds += !race->addresses; /* a lookup stops virtual time */
    if (has_more_to_start(race)) {
        race->timer.deadline = race->next_start;
        race->timer.thread = offer->thread;
        timer_arm(host, &race->timer);
    }
    return true;
}

static void withdraw(Host *host, Offer *offer)
{
    Race *race = offer->data;
    if (has_more_to_start(race))
        timer_disarm(&host->locker, &race->timer);
    host->worker->clock_holds -= !race->addresses;
    cml_gate_withdraw(host, offer);
}

static const Source racing = {cml_peek_always, attempt, enrol, withdraw, .purpose = "to connect"};

static int hold_race(Race *race, const cml_connect_request *request)
{
    if (!race->readiness || !race->connection)
        return -ENOMEM;
    if (request->host) {
        CML_TRY(cml_lookup_start(&race->lookup, request->host, request->port, gate_of(race)));
    } else {
        race->addresses = request->addresses;
        race->count = request->count;
    }
    return (int)cml_sync(source_event(&racing, NULL, race, 0));
}

static int connect_as_asked(void *arg)
{
    const cml_connect_request *request = arg;
    if (!request || !request->out || (!request->host && (!request->addresses || request->count == 0)))
        return -EINVAL;
    CML_TRY(cml_reactor_start());
    Race race = {
        .readiness = cml_readiness_new(),
        .connection = cml_io_new(),
        .stagger = request->stagger != 0 ? request->stagger : DEFAULT_STAGGER,
    };
    const int status = hold_race(&race, request);
    while (race.running > 0)
        close_fd(take_out(&race, race.running - 1));
    cml_release_raw(race.lookup);
    cml_readiness_free(race.readiness);
    if (status == CML_OK)
        *request->out = race.connection;
    else
        cml_release(race.connection);
    return status;
}

cml_event cml_on_connect(const cml_connect_request *request)
{
    return cml_branch(connect_as_asked, (void *)(uintptr_t)request);
}

int cml_connect(cml_io **out, const cml_address *addresses, size_t count)
{
    return connect_as_asked(&(cml_connect_request){.out = out, .addresses = addresses, .count = count});
}

int cml_tcp_connect(cml_io **out, const char *host, uint16_t port)
{
    cml_address addresses[CML_MOST_ADDRESSES];
    const int count = out && host ? cml_lookup_aside(host, port, addresses) : -EINVAL;
    CML_TRY(count);
    return cml_connect(out, addresses, (size_t)count);
}

int cml_unix_connect(cml_io **out, const char *path)
{
    cml_address address;
    CML_TRY(cml_unix_address(&address, path));
    return cml_connect(out, &address, 1);
}
