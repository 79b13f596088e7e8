/* A query is one call of getaddrinfo. A lookup joins the running query for its name if there is one, whatever its port
 * or run. Otherwise the lookup gets a query of its own, which queues while MOST_RUNNING other queries run. A queued
 * query ends with its lookup; a running query goes on with no lookups, and then touches nothing but this file's state.
 */
#include "io/resolver.h"

#include <netdb.h>

#include "base/memory.h"
#include "io/address.h"
#include "os/fork.h"
#include "os/threads.h"
#include "thread/stragglers.h"

/* Each running query holds an OS thread and up to three sockets. With a silent name server, this many still leave most
 * of the usual 1,024 descriptors to the program. */
enum { MOST_RUNNING = 64 };

typedef struct Query {
    List link;    /* among the running or the queued queries */
    List lookups; /* a queued query has exactly one lookup */
    bool is_running;
    char host_name[];
} Query;

/* Covers the rest, every query but for its name, and each lookup's `link` and `query`. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static List running = {&running, &running};
static List queued = {&queued, &queued};
static unsigned running_count;

/* The parent's queries stay reachable, for leak checkers. */
IN_FORKED_CHILD(forget_queries)
{
    static List *volatile forgotten;
    if (!forgotten && !list_is_empty(&running))
        forgotten = running.next;
    pthread_mutex_init(&mutex, NULL);
    list_init(&running);
    list_init(&queued);
    running_count = 0;
}

static const struct addrinfo *find(const struct addrinfo *entry, int family, bool is_of_family)
{
    while (entry && (entry->ai_family == family) != is_of_family)
        entry = entry->ai_next;
    return entry;
}

/* RFC 8305, section 4: keeps the resolver's order, but alternates the families. Returns the count. */
static int interleave(const struct addrinfo *list, cml_address addresses[static CML_MOST_ADDRESSES])
{
    const int family = list->ai_family;
    const struct addrinfo *next[2] = {list, find(list, family, false)};
    int count = 0;
    for (int side = 0; count < CML_MOST_ADDRESSES && (next[0] || next[1]); side = !side) {
        if (!next[side])
            continue;
        cml_address *address = &addresses[count++];
        *address = (cml_address){.size = next[side]->ai_addrlen};
        memcpy(address->storage, next[side]->ai_addr, address->size);
        next[side] = find(next[side]->ai_next, family, side == 0);
    }
    return count;
}

static int status_of(int error, int error_number)
{
    if (error == EAI_MEMORY)
        return -ENOMEM;
    /* glibc may call a name unknown where it could open no file or socket to ask. */
    if (error_number == EMFILE || error_number == ENFILE || (error == EAI_SYSTEM && error_number != 0))
        return -error_number;
    return error == EAI_AGAIN ? CML_NO_ANSWER : -EHOSTUNREACH;
}

/* Returns the count of addresses, whose ports are 0, or a status. */
static int resolve(const char *host_name, cml_address addresses[static CML_MOST_ADDRESSES])
{
    const struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    struct addrinfo *list = NULL;
    int error = 0;
    do {
        errno = 0;
        error = getaddrinfo(host_name, "0", &hints, &list);
    } while (error == EAI_SYSTEM && errno == EINTR);
    if (error != 0)
        return status_of(error, errno);
    const int count = interleave(list, addresses);
    freeaddrinfo(list);
    return count;
}

/* The functions from here to `serve` are called with the mutex held. */

static Query *query_of(List *link)
{
    return CONTAINER_OF(link, Query, link);
}

static void attach(Query *query, Lookup *lookup)
{
    lookup->query = query;
    list_append(&query->lookups, &lookup->link);
}

static Lookup *detach_first(Query *query)
{
    Lookup *lookup = CONTAINER_OF(list_pop(&query->lookups), Lookup, link);
    lookup->query = NULL;
    return lookup;
}

static Query *running_query_for(const char *host_name)
{
    LIST_FOR_EACH (link, &running)
        if (strcmp(query_of(link)->host_name, host_name) == 0)
            return query_of(link);
    return NULL;
}

static void count_as_running(Query *query)
{
    query->is_running = true;
    list_append(&running, &query->link);
    running_count++;
}

/* Takes the oldest queued query that needs a call of its own, and merges the queries that need no call. May return
 * NULL. */
static Query *start_next_query(void)
{
    Query *started = NULL;
    while (!list_is_empty(&queued)) {
        Query *query = query_of(queued.next);
        Query *twin = running_query_for(query->host_name);
        if (started && !twin)
            break;
        list_remove(&query->link);
        if (twin) {
            attach(twin, detach_first(query));
            memory_free(query);
        } else {
            count_as_running(query);
            started = query;
        }
    }
    return started;
}

static void deliver(Lookup *lookup, int result, const cml_address *addresses)
{
    for (int i = 0; i < result; i++) {
        lookup->addresses[i] = addresses[i];
        SocketAddress *address = address_room(&lookup->addresses[i]);
        if (address_family(&addresses[i]) == AF_INET)
            address->v4.sin_port = htons(lookup->port);
        else
            address->v6.sin6_port = htons(lookup->port);
    }
    lookup_conclude(lookup, result);
    cml_gate_open(lookup->gate);
}

/* A lookup's thread cannot leave while the mutex is held, so its run lasts through the delivery. */
static void *serve(void *first_query)
{
    cml_os_thread_name("cml-lookup");
    Retiree previous = {0};
    for (Query *query = first_query, *next = NULL; query; query = next) {
        cml_address addresses[CML_MOST_ADDRESSES];
        const int result = resolve(query->host_name, addresses);
        pthread_mutex_lock(&mutex);
        list_remove(&query->link);
        running_count--;
        next = start_next_query();
        if (!next)
            previous = cml_straggler_retire(!list_is_empty(&query->lookups));
        while (!list_is_empty(&query->lookups))
            deliver(detach_first(query), result, addresses);
        memory_free(query);
        pthread_mutex_unlock(&mutex);
    }
    retiree_join(previous);
    return NULL;
}

/* Called with the mutex held. Where no OS thread can be made, the query waits for a running query's thread. */
static int add_query(Lookup *lookup, const char *host_name)
{
    const size_t size = strlen(host_name) + 1;
    Query *query = memory_new(sizeof *query, size, 1);
    if (!query)
        return -ENOMEM;
    list_init(&query->lookups);
    query->is_running = false;
    memcpy(query->host_name, host_name, size);
    const int status = running_count < MOST_RUNNING ? cml_straggler_start(serve, query) : -EAGAIN;
    if (status != CML_OK && running_count == 0) {
        memory_free(query);
        return status;
    }
    if (status == CML_OK)
        count_as_running(query);
    else
        list_append(&queued, &query->link);
    attach(query, lookup);
    return CML_OK;
}

int cml_resolver_ask(Lookup *lookup, const char *host_name)
{
    int status = CML_OK;
    pthread_mutex_lock(&mutex);
    Query *query = running_query_for(host_name);
    if (query)
        attach(query, lookup);
    else
        status = add_query(lookup, host_name);
    pthread_mutex_unlock(&mutex);
    return status;
}

void cml_resolver_leave(Lookup *lookup)
{
    pthread_mutex_lock(&mutex);
    Query *query = lookup->query;
    if (query) {
        list_remove(&lookup->link);
        if (!query->is_running)
            memory_free(query_of(list_remove(&query->link)));
    }
    pthread_mutex_unlock(&mutex);
}
