#include "io/lookup.h"

#include "base/memory.h"
#include "io/address.h"
#include "io/resolver.h"
#include "reactor/reactor.h"

static int begin(Lookup *lookup, const char *host_name)
{
    if (!host_name) {
        cml_address_parse(&lookup->addresses[0], "::", lookup->port);
        cml_address_parse(&lookup->addresses[1], "0.0.0.0", lookup->port);
        lookup_conclude(lookup, 2);
    } else if (*host_name == '\0') {
        lookup_conclude(lookup, -EHOSTUNREACH);
    } else if (cml_address_parse(&lookup->addresses[0], host_name, lookup->port)) {
        lookup_conclude(lookup, 1);
    } else {
        CML_TRY(cml_interrupt_wait(this_host())); /* a caller that could not wait for the answer does not ask */
        lookup->needs_resolver = true;
        return cml_resolver_ask(lookup, host_name);
    }
    return CML_OK;
}

static void destroy(Object *object)
{
    Lookup *lookup = (Lookup *)object;
    if (lookup->needs_resolver)
        cml_resolver_leave(lookup);
    memory_free(lookup);
}

static const Kind lookup_kind = {.destroy = destroy};

int cml_lookup_start(Lookup **out, const char *host_name, uint16_t port, Gate *gate)
{
    if (!this_host()->scheduler)
        return CML_NO_RUN;
    Lookup *lookup = memory_new(sizeof *lookup, 0, 0);
    if (!lookup)
        return -ENOMEM;
    object_init(&lookup->object, &lookup_kind, "a name lookup");
    lookup->gate = gate;
    lookup->port = port;
    lookup->needs_resolver = false;
    lookup->query = NULL;
    atomic_init(&lookup->has_ended, false);
    const int status = begin(lookup, host_name);
    if (status < 0)
        object_release(&lookup->object);
    else
        *out = lookup;
    return status;
}

static ssize_t attempt(Host *host, const cml_event *event)
{
    (void)host;
    const Lookup *lookup = event->data_;
    gate_shut(lookup->gate, gate_notices(lookup->gate));
    return lookup_has_ended(lookup) ? CML_OK : NOT_READY;
}

/* Virtual time stands still while a thread waits for the resolver. */
static bool enrol(Host *host, Offer *offer)
{
    const Lookup *lookup = offer->data;
    const bool must_wait = cml_gate_enrol(host, lookup->gate, offer);
    host->worker->clock_holds += must_wait;
    return must_wait;
}

static void withdraw(Host *host, Offer *offer)
{
    host->worker->clock_holds--;
    cml_gate_withdraw(host, offer);
}

static const Source lookup_end = {
    .peek = cml_peek_always,
    .attempt = attempt,
    .enrol = enrol,
    .withdraw = withdraw,
    .purpose = "for",
};

static int look_up_at(Gate *gate, const cml_lookup_request *request, bool is_offer)
{
    Lookup *lookup = NULL;
    CML_TRY(cml_lookup_start(&lookup, request->host, request->port, gate));
    const cml_event end = source_event(&lookup_end, lookup, lookup, 0);
    int result = CML_OK;
    if (is_offer)
        result = (int)cml_sync(end);
    else if (lookup->needs_resolver)
        result = cml_sync_aside(SHIELD_NONE, end);
    if (result == CML_OK)
        result = MIN_OF(lookup->result, (int)MIN_OF(request->capacity, CML_MOST_ADDRESSES));
    if (result > 0)
        memcpy(request->addresses, lookup->addresses, (size_t)result * sizeof(cml_address));
    object_release(&lookup->object);
    return result;
}

static int look_up(const cml_lookup_request *request, bool is_offer)
{
    Readiness *readiness = cml_readiness_new();
    const int result = readiness ? look_up_at(&readiness->gates[READING], request, is_offer) : -ENOMEM;
    cml_readiness_free(readiness);
    return result;
}

int cml_lookup_aside(const char *host_name, uint16_t port, cml_address addresses[static CML_MOST_ADDRESSES])
{
    return look_up(&(cml_lookup_request){host_name, port, addresses, CML_MOST_ADDRESSES}, false);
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
