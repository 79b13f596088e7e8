/* Batches. A batch waits for its first value as a single call does. The other values move in runs, as many at a time as
 * the kind of channel can manage. They move singly where no run is possible, such as while somebody waits at the other
 * end. */
#include <limits.h>

#include "channel/channel.h"
#include "choice/choose.h"

static const Source *single_source(const Channel *channel, Side side)
{
    return side == SEND ? channel->object.kind->give : channel->object.kind->take;
}

static cml_event single_event(Channel *channel, Side side, void *value)
{
    return cml_event_(side == SEND ? CML_GIVE_ : CML_TAKE_, channel, value, 0);
}

static bool is_valid(const Channel *channel, const void *values, size_t count)
{
    ssize_t bytes = 0;
    return channel && (values || count == 0) && count <= SSIZE_MAX &&
           !__builtin_mul_overflow(count, channel->size, &bytes);
}

/* Moves the values from index `moved` on, for as long as that needs no wait. Returns the total moved; or, if the total
 * is 0, NOT_READY or a status. The channel is not touched once the last value has moved (C7). */
static ssize_t move_rest(Channel *channel, Side side, char *values, size_t moved, size_t count)
{
    while (moved < count) {
        char *next = values + moved * channel->size;
        const ChannelKind *kind = channel_kind(channel);
        const size_t run = kind->move_run ? kind->move_run(this_host(), channel, side, next, count - moved) : 0;
        moved += run;
        if (run > 0)
            continue;
        const cml_event event = single_event(channel, side, next);
        const ssize_t status = single_source(channel, side)->attempt(this_host(), &event);
        if (status != CML_OK)
            return moved > 0 ? (ssize_t)moved : status;
        moved++;
    }
    return (ssize_t)moved;
}

static ssize_t move_waiting(Channel *channel, Side side, void *values, size_t count)
{
    if (!is_valid(channel, values, count))
        return -EINVAL;
    if (count == 0)
        return cml_sync(cml_always());
    const ssize_t result =
        count_usual_wait(host_if_any(), false) ? move_rest(channel, side, values, 0, count) : NOT_READY;
    if (result != NOT_READY)
        return result;
    CML_TRY(side == SEND ? cml_send_raw(channel, values) : cml_recv_raw(channel, values));
    return move_rest(channel, side, values, 1, count);
}

static ssize_t move_trying(Channel *channel, Side side, void *values, size_t count)
{
    if (!is_valid(channel, values, count))
        return -EINVAL;
    count_call(this_host());
    const ssize_t result = move_rest(channel, side, values, 0, count);
    return result == NOT_READY ? CML_AGAIN : result;
}

ssize_t cml_send_n_raw(void *ch, const void *values, size_t count)
{
    return move_waiting(ch, SEND, (void *)(uintptr_t)values, count);
}

ssize_t cml_recv_n_raw(void *ch, void *out, size_t count)
{
    return move_waiting(ch, RECEIVE, out, count);
}

ssize_t cml_try_send_n_raw(void *ch, const void *values, size_t count)
{
    return move_trying(ch, SEND, (void *)(uintptr_t)values, count);
}

ssize_t cml_try_recv_n_raw(void *ch, void *out, size_t count)
{
    return move_trying(ch, RECEIVE, out, count);
}

int cml_send_all_raw(void *ch, const void *values, size_t count, size_t *sent)
{
    const char *next = values;
    size_t done = 0;
    ssize_t result = 0;
    while ((result = cml_send_n_raw(ch, next, count - done)) > 0 && (done += (size_t)result) < count)
        next += (size_t)result * ((const Channel *)ch)->size;
    if (sent)
        *sent = done;
    return (int)MIN_OF(result, CML_OK);
}

/* Events */

static const Source sources[2]; /* by side */

static Side side_of_source(const Source *source)
{
    return (Side)(source - sources);
}

static bool peek(Host *host, const cml_event *event)
{
    const Side side = side_of_source(event->source_);
    const cml_event first = single_event(event->object_, side, event->data_);
    return single_source(event->object_, side)->peek(host, &first);
}

static bool probe(Host *host, const cml_event *event)
{
    const Side side = side_of_source(event->source_);
    const Source *source = single_source(event->object_, side);
    const cml_event first = single_event(event->object_, side, event->data_);
    return (source->probe ? source->probe : source->peek)(host, &first);
}

static ssize_t attempt(Host *host, const cml_event *event)
{
    (void)host;
    return move_rest(event->object_, side_of_source(event->source_), event->data_, 0, (size_t)event->amount_);
}

/* The channel treats the offer as an offer of the first value alone. */
static bool enrol(Host *host, Offer *offer)
{
    return single_source((Channel *)offer->object, side_of_source(offer->source))->enrol(host, offer);
}

static void withdraw(Host *host, Offer *offer)
{
    single_source((Channel *)offer->object, side_of_source(offer->source))->withdraw(host, offer);
}

static ssize_t finish(const cml_event *event)
{
    return move_rest(event->object_, side_of_source(event->source_), event->data_, 1, (size_t)event->amount_);
}

/* Only the first value decides whether the batch passes an earlier event over. */
static ssize_t attempt_first_in_order(Host *host, const cml_event *event)
{
    const Side side = side_of_source(event->source_);
    const Source *source = single_source(event->object_, side);
    if (!source->attempt_in_order)
        return attempt(host, event);
    const cml_event first = single_event(event->object_, side, event->data_);
    const ssize_t status = source->attempt_in_order(host, &first);
    return status == CML_OK ? finish(event) : status;
}

static const Source sources[2] = {
    {peek, attempt, enrol, withdraw, "to send to", finish, probe, attempt_first_in_order},
    {peek, attempt, enrol, withdraw, "to receive from", finish, probe, attempt_first_in_order},
};

static cml_event batch_event(Channel *channel, Side side, void *values, size_t count)
{
    if (!is_valid(channel, values, count))
        return invalid_event();
    return count == 0 ? cml_always() : source_event(&sources[side], channel, values, (int64_t)count);
}

cml_event cml_on_send_n_raw(void *ch, const void *values, size_t count)
{
    return batch_event(ch, SEND, (void *)(uintptr_t)values, count);
}

cml_event cml_on_recv_n_raw(void *ch, void *out, size_t count)
{
    return batch_event(ch, RECEIVE, out, count);
}
