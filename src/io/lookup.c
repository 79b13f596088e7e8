#include "io/lookup.h"

#include <netdb.h>
#include <stdio.h>

#include "base/memory.h"
#include "io/address.h"
#include "reactor/reactor.h"
#include "thread/blocking.h"
#include "thread/run_state.h"

static const struct addrinfo *find(const struct addrinfo *entry, int family, bool is_of_family)
{
    while (entry && (entry->ai_family == family) != is_of_family)
        entry = entry->ai_next;
    return entry;
}

/* RFC 8305, section 4: the resolver's order, but with the families taking turns. Gives the count. */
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

static int ask_resolver(void *arg)
{
    Lookup *lookup = arg;
    char service[sizeof "65535"];
    (void)snprintf(service, sizeof service, "%u", lookup->port);
    const struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    struct addrinfo *list = NULL;
    int error = 0;
    do {
        errno = 0;
        error = getaddrinfo(lookup->host, service, &hints, &list);
    } while (error == EAI_SYSTEM && errno == EINTR);
    if (error == EAI_MEMORY)
        return -ENOMEM;
    /* glibc may call a name unknown where it could open no file or socket to ask. */
    if (error != 0)
        return errno == EMFILE || errno == ENFILE ? -errno : -EHOSTUNREACH;
    const int count = interleave(list, lookup->addresses);
    freeaddrinfo(list);
    return count;
}

static void conclude(Lookup *lookup, int result)
{
    lookup->result = result;
    race_release(lookup);
    store_release(&lookup->has_ended, true);
    cml_ivar_put(lookup->ended, true);
}

static int resolve(void *arg)
{
    Lookup *lookup = arg;
    const bool is_abandoned = load_relaxed(&lookup->object.references) == 1;
    conclude(lookup, is_abandoned ? CML_CANCELED : cml_blocking_aside(SHIELD_ABSOLUTE, ask_resolver, lookup));
    if (lookup->gate)
        cml_gate_open(lookup->gate);
    object_release(&lookup->object);
    return CML_OK;
}

static int spawn_resolver(void *arg)
{
    Lookup *lookup = arg;
    object_retain(&lookup->object);
    const int status = cml_spawn_with(&(cml_spawn_options){.name = "name lookup"}, resolve, lookup);
    if (status != CML_OK)
        object_release(&lookup->object);
    return status;
}

static int begin(Lookup *lookup, const char *host)
{
    if (!host) {
        cml_address_parse(&lookup->addresses[0], "::", lookup->port);
        cml_address_parse(&lookup->addresses[1], "0.0.0.0", lookup->port);
        conclude(lookup, 2);
    } else if (*host == '\0') {
        conclude(lookup, -EHOSTUNREACH);
    } else if (cml_address_parse(&lookup->addresses[0], host, lookup->port)) {
        conclude(lookup, 1);
    } else {
        /* Under the caller's custodian, a lookup that is abandoned would hold back the release of its things (U3). */
        return cml_with_custodian(run_of(this_host()->scheduler)->root, spawn_resolver, lookup);
    }
    return CML_OK;
}

static void destroy(Object *object)
{
    cml_release(((Lookup *)object)->ended);
    memory_free(object);
}

static const Kind lookup_kind = {.destroy = destroy};

int cml_lookup_start(Lookup **out, const char *host, uint16_t port, Gate *gate)
{
    if (!this_host()->scheduler)
        return CML_NO_RUN;
    const char *text = host ? host : "";
    Lookup *lookup = memory_new(sizeof *lookup, strlen(text) + 1, 1);
    if (!lookup)
        return -ENOMEM;
    object_init(&lookup->object, &lookup_kind, "a lookup");
    lookup->gate = gate;
    lookup->ended = cml_ivar_new(bool);
    atomic_init(&lookup->has_ended, false);
    lookup->port = port;
    memcpy(lookup->host, text, strlen(text) + 1);
    const int status = lookup->ended ? begin(lookup, host) : -ENOMEM;
    if (status < 0)
        object_release(&lookup->object);
    else
        *out = lookup;
    return status;
}

static int look_up(const cml_lookup_request *request, bool is_offer)
{
    Lookup *lookup = NULL;
    CML_TRY(cml_lookup_start(&lookup, request->host, request->port, NULL));
    int result = CML_OK;
    if (is_offer)
        result = cml_ivar_read(lookup->ended, NULL);
    else if (!lookup_has_ended(lookup))
        result = cml_sync_aside(SHIELD_NONE, cml_on_ivar(lookup->ended, NULL));
    if (result == CML_OK)
        result = MIN_OF(lookup->result, (int)MIN_OF(request->capacity, CML_MOST_ADDRESSES));
    if (result > 0)
        memcpy(request->addresses, lookup->addresses, (size_t)result * sizeof(cml_address));
    object_release(&lookup->object);
    return result;
}

int cml_lookup_aside(const char *host, uint16_t port, cml_address addresses[static CML_MOST_ADDRESSES])
{
    return look_up(&(cml_lookup_request){host, port, addresses, CML_MOST_ADDRESSES}, false);
}

static int offer_lookup(void *arg)
{
    const cml_lookup_request *request = arg;
    return request && request->addresses && request->capacity > 0 ? look_up(request, true) : -EINVAL;
}

int cml_lookup(const char *host, uint16_t port, cml_address *addresses, size_t capacity)
{
    return offer_lookup(&(cml_lookup_request){host, port, addresses, capacity});
}

cml_event cml_on_lookup(const cml_lookup_request *request)
{
    return cml_branch(offer_lookup, (void *)(uintptr_t)request);
}
