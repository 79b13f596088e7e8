/* Plain sends and receives: the one-event case of a choice, specialised to each kind of channel. Whatever is unusual
 * goes the general way, by cml_choose_generally. */
#include "message/plain.h"

#include "channel/bounded.h"
#include "channel/crowding.h"
#include "channel/rendezvous.h"
#include "channel/unbounded/unbounded.h"
#include "choice/choose.h"
#include "choice/quick.h"
#include "wait/await.h"
#include "wait/resume.h"

/* Where the buffer has room for a batch, an outside thread polls less often, to leave the other end its lines. */
enum { ROOMY_CAPACITY = 64, ROOMY_PAUSES = 8 };

INLINE bool is_of_kind(const Object *object, const ChannelKind *kind)
{
    return object->kind == &kind->kind;
}

static NOINLINE int call_generally(void *channel, Side side, void *data, cml_time limit)
{
    const cml_event event = cml_event_(side == SEND ? CML_GIVE_ : CML_TAKE_, channel, data, 0);
    return (int)cml_choose_generally(&event, 1, limit).result;
}

static NOINLINE int offer_as_branch(Object *channel, Side side, void *data, Thread *self)
{
    const cml_event event = cml_event_(side == SEND ? CML_GIVE_ : CML_TAKE_, channel, data, 0);
    return (int)offer_plainly(self, &event).result;
}

/* Makes a send or receive that count_usual_wait has turned away. */
INLINE int call_unusually(Host *host, Object *channel, Side side, void *data)
{
    if (host && can_offer_plainly(host->current) && count_usual_wait(host, true))
        return offer_as_branch(channel, side, data, host->current);
    return call_generally(channel, side, data, CML_FOREVER);
}

INLINE ssize_t await_call(Host *host, Object *channel, Side side, void *data, bool is_rendezvous)
{
    Offer offer;
    const Source *source = is_rendezvous  ? &cml_rendezvous_sources[side]
                           : side == SEND ? channel->kind->give
                                          : channel->kind->take;
    offer_init(&offer, host->current, source, channel, data);
    return !is_rendezvous ? await_offer(host, &offer, source->enrol)
           : side == SEND ? await_offer(host, &offer, rendezvous_enrol_sender)
                          : await_offer(host, &offer, rendezvous_enrol_receiver);
}

/* Waits for the one event, which was not ready. */
INLINE int block(Host *host, Object *channel, Side side, void *data, bool is_rendezvous)
{
    note_return_site(host);
    const ssize_t result = await_call(host, channel, side, data, is_rendezvous);
    return likely(result != NOT_READY) ? RESUME_WITH((int)result) : call_generally(channel, side, data, CML_FOREVER);
}

static NOINLINE int await_receiver(Host *host, Rendezvous *channel, void *value)
{
    return block(host, &channel->channel.object, SEND, value, true);
}

static NOINLINE int await_sender(Host *host, Rendezvous *channel, void *out)
{
    return block(host, &channel->channel.object, RECEIVE, out, true);
}

INLINE ssize_t await_rendezvous_until_deadline(Host *host, Rendezvous *channel, Side side, void *data)
{
    Offer offer;
    Times times = times_for(CML_FOREVER);
    offer_init(&offer, host->current, &cml_rendezvous_sources[side], channel, data);
    return await_offer_timed(host, &offer, quick_enrol, &times);
}

static NOINLINE int await_partner_until_deadline(Host *host, Rendezvous *channel, void *data, Side side)
{
    note_return_site(host);
    const ssize_t result = await_rendezvous_until_deadline(host, channel, side, data);
    return likely(result != NOT_READY) ? RESUME_WITH((int)result) : call_generally(channel, side, data, CML_FOREVER);
}

INLINE int await_partner(Host *host, Rendezvous *channel, Side side, void *data)
{
    if (unlikely(host->current->wait.deadline != CML_FOREVER))
        return await_partner_until_deadline(host, channel, data, side);
    return (side == SEND ? await_receiver : await_sender)(host, channel, data);
}

static NOINLINE int meet_or_await(Host *host, Rendezvous *channel, Side side, void *data)
{
    const int status =
        side == SEND ? rendezvous_attempt(host, channel, SEND, data) : rendezvous_attempt(host, channel, RECEIVE, data);
    return status != CML_AGAIN ? status : await_partner(host, channel, side, data);
}

static NOINLINE int finish_meeting(Host *host, size_t size, Side side, void *data, Offer *partner)
{
    return rendezvous_finish(host, size, side, data, partner);
}

INLINE int meet(Host *host, Rendezvous *channel, Side side, void *data)
{
    Offer *partner = rendezvous_claim_quickly(host, channel, side);
    if (unlikely(!partner))
        return meet_or_await(host, channel, side, data);
    const size_t size = channel->channel.size;
    return likely(rendezvous_finish_quickly(host, size, side, data, partner))
               ? CML_OK
               : finish_meeting(host, size, side, data, partner);
}

static NOINLINE int meet_receiver(Host *host, Rendezvous *channel, void *value)
{
    return meet(host, channel, SEND, value);
}

static NOINLINE int meet_sender(Host *host, Rendezvous *channel, void *out)
{
    return meet(host, channel, RECEIVE, out);
}

INLINE int call_rendezvous(Host *host, Rendezvous *channel, Side side, void *data, bool waits)
{
    if (!rendezvous_peek(channel, side))
        return waits ? await_partner(host, channel, side, data) : CML_AGAIN;
    return waits ? (side == SEND ? meet_receiver : meet_sender)(host, channel, data)
                 : rendezvous_attempt(host, channel, side, data);
}

/* Attempts the event of an object that has no fast path here, such as a broadcast, an MVar or a mutex. */
static NOINLINE int attempt_other(Host *host, Object *object, Side side, void *data)
{
    const cml_event event = cml_event_(side == SEND ? CML_GIVE_ : CML_TAKE_, object, data, 0);
    const ssize_t result = (side == SEND ? object->kind->give : object->kind->take)->attempt(host, &event);
    return result == NOT_READY ? CML_AGAIN : (int)result;
}

INLINE int attempt_buffered(Host *host, Object *channel, Side side, void *data)
{
    if (is_of_kind(channel, &cml_bounded_kind))
        return cml_bounded_attempt(host, (Bounded *)channel, side, data);
    return is_of_kind(channel, &cml_unbounded_kind) ? cml_unbounded_receive(host, (Unbounded *)channel, data)
                                                    : attempt_other(host, channel, side, data);
}

/* An outside thread first waits a little without enrolling. The other end then gets ahead undisturbed, and usually
 * neither thread has to enter the kernel. */
static NOINLINE int poll_buffered(Host *host, Object *channel, Side side, void *data)
{
    const bool is_roomy =
        !is_of_kind(channel, &cml_bounded_kind) || ((const Bounded *)channel)->capacity >= ROOMY_CAPACITY;
    int status = CML_AGAIN;
    if (is_of_kind(channel, &cml_unbounded_kind))
        cml_note_catching_up(host, channel, CML_UNBOUNDED);
    cml_patience_begin(&host->patience, CML_FOREVER);
    while (status == CML_AGAIN && cml_patience_wait(&host->patience, is_roomy ? ROOMY_PAUSES : 1))
        status = attempt_buffered(host, channel, side, data);
    return status;
}

static NOINLINE int call_buffered(Host *host, Object *channel, Side side, void *data)
{
    int status = attempt_buffered(host, channel, side, data);
    if (status == CML_AGAIN && !host->worker && host->current->wait.deadline == CML_FOREVER)
        status = poll_buffered(host, channel, side, data);
    return status != CML_AGAIN ? status : block(host, channel, side, data, false);
}

static int receive_buffered(Host *host, Unbounded *channel, void *out)
{
    return call_buffered(host, &channel->channel.object, RECEIVE, out);
}

/* Makes a send or receive that has been counted. `waits` is a constant: false for a try. */
INLINE int call_by_kind(Host *host, Object *channel, Side side, void *data, bool waits)
{
    if (is_of_kind(channel, &cml_rendezvous_kind))
        return call_rendezvous(host, (Rendezvous *)channel, side, data, waits);
    if (is_of_kind(channel, &cml_bounded_kind)) {
        if (likely(bounded_attempt_quickly(host, (Bounded *)channel, side, data)))
            return CML_OK;
    } else if (likely(is_of_kind(channel, &cml_unbounded_kind))) {
        Receiver *otherwise = waits ? receive_buffered : cml_unbounded_receive;
        return side == SEND ? unbounded_send(host, (Unbounded *)channel, data)
                            : unbounded_receive_or(host, (Unbounded *)channel, data, otherwise);
    }
    return waits ? call_buffered(host, channel, side, data) : attempt_buffered(host, channel, side, data);
}

/* Makes a call whose channel, value or place is NULL. A receive into NULL is plain if the value needs no drop. */
static NOINLINE int call_with_null(Host *host, Object *channel, Side side, void *data)
{
    if (side == RECEIVE && channel && is_of_kind(channel, &cml_rendezvous_kind) && !((Channel *)channel)->drop &&
        count_usual_wait(host, false))
        return call_rendezvous(host, (Rendezvous *)channel, RECEIVE, NULL, true);
    return call_generally(channel, side, data, CML_FOREVER);
}

INLINE int call(Object *channel, Side side, void *data)
{
    Host *host = host_if_any();
    if (unlikely(!channel) || unlikely(!data))
        return call_with_null(host, channel, side, data);
    if (!count_usual_wait(host, false))
        return call_unusually(host, channel, side, data);
    return call_by_kind(host, channel, side, data, true);
}

int cml_send_raw(void *ch, const void *value)
{
    return call(ch, SEND, (void *)(uintptr_t)value);
}

int cml_recv_raw(void *ch, void *out)
{
    return call(ch, RECEIVE, out);
}

int cml_take_without_polling(Object *object, void *data)
{
    Host *host = host_if_any();
    if (!count_usual_wait(host, false))
        return call_unusually(host, object, RECEIVE, data);
    const int status = attempt_other(host, object, RECEIVE, data);
    return status != CML_AGAIN ? status : block(host, object, RECEIVE, data, false);
}

INLINE int try_call(Object *channel, Side side, void *data)
{
    Host *host = host_if_any();
    if (unlikely(!host || !channel || !data || !host_count_call(host)))
        return call_generally(channel, side, data, JUST_TRY);
    return call_by_kind(host, channel, side, data, false);
}

int cml_try_send_raw(void *ch, const void *value)
{
    return try_call(ch, SEND, (void *)(uintptr_t)value);
}

int cml_try_recv_raw(void *ch, void *out)
{
    return try_call(ch, RECEIVE, out);
}
