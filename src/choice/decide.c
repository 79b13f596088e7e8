#include "choice/decide.h"

#include "base/spin.h"
#include "choice/quick.h"
#include "wait/await.h"
#include "wait/resume.h"

static bool has_come(Times *times, cml_time instant)
{
    if (times->now == TIME_UNKNOWN) {
        if (instant > run_soon())
            return false;
        times->now = run_now();
    }
    return instant <= times->now;
}

/* How thoroughly a scan asks the sources of CML_SOURCE_ events, whose peeks may lag behind the kernel. */
typedef enum {
    SCAN_PEEKING,
    SCAN_IN_ORDER,
    SCAN_ASKING, /* every such event is to be attempted */
} Scan;

/* Whether a choice in order is to attempt the CML_SOURCE_ event. A peek that lags would let a later event pass this
 * event over, and a peek that is only a hint would let this event pass an earlier event over. */
static NOINLINE bool may_be_first(Host *host, const cml_event *event, bool is_first, bool may_lag)
{
    const Source *source = event->source_;
    if (may_lag && !source->peek(host, event))
        return false;
    return is_first || !source->probe || source->probe(host, event);
}

/* Returns 1, 0 or NEEDS_TREE. */
INLINE int peek(Host *host, Times *times, const cml_event *event)
{
    if (is_rendezvous(event))
        return quick_peek(event);
    if (likely(event->kind_ == CML_TAKE_ && event->object_ && event->data_))
        return source_of(event)->peek(host, event);
    if (event->kind_ == CML_AFTER_) {
        times->after = MIN_OF(times->after, event->amount_);
        return has_elapsed(times, event->amount_);
    }
    if (event->kind_ == CML_AT_) {
        times->at = MIN_OF(times->at, event->amount_);
        return has_come(times, event->amount_);
    }
    if (unlikely((event->kind_ == CML_BRANCH_ && event->fn_) || discard_of(event).drop))
        return NEEDS_TREE;
    const Source *source = source_of(event);
    return source && source->peek(host, event);
}

/* Puts the indices of the events that seem ready, rising, at the end of `picks`. Returns their number, or NEEDS_TREE.
 * It goes from last to first, so that a choice in order finds whatever was ready before the event that it takes. */
INLINE int scan(Host *host, const cml_event *events, uint32_t count, cml_time limit, uint32_t *picks, Times *times,
                Scan how)
{
    uint32_t first = count;
    for (uint32_t i = count; i-- > 0;) {
        const cml_event *event = &events[i];
        int answer = event->kind_ == CML_SOURCE_;
        if (how == SCAN_IN_ORDER && answer)
            answer = may_be_first(host, event, i == 0, i == count - 1 && !has_elapsed(times, limit));
        else if (how != SCAN_ASKING || !answer)
            answer = peek(host, times, event);
        if (unlikely(answer == NEEDS_TREE))
            return NEEDS_TREE;
        picks[first - 1] = i;
        first -= (uint32_t)answer;
        if (how == SCAN_IN_ORDER) {
            atomic_thread_fence(memory_order_acquire); /* see Source.peek */
            perturb();
        }
    }
    return (int)(count - first);
}

INLINE ssize_t attempt(Host *host, const cml_event *event)
{
    return is_rendezvous(event) ? quick_attempt(host, event) : event_attempt(host, event);
}

/* What is known of a choice's events. It is a constant, which selects the code. */
typedef enum {
    SHAPE_ANY,
    SHAPE_MIXED, /* rendezvous, stop signals and durations */
    SHAPE_RENDEZVOUS,
} Shape;

/* Returns false if the event may be ready. An event with no source gets an empty offer. */
INLINE bool enrol(Host *host, Thread *self, const cml_event *event, Offer *offer, bool outranks, Shape shape)
{
    if (shape == SHAPE_RENDEZVOUS || is_rendezvous(event))
        return quick_offer(host, offer, self, event);
    offer_init(offer, self, event->kind_ == CML_AFTER_ ? NULL : source_of(event), event->object_, event->data_);
    offer->amount = event->amount_;
    offer->outranks = outranks;
    return !offer->source || offer->source->enrol(host, offer);
}

/* Does one of the events that seem ready, drawn uniformly. `picks` has their indices. Returns index -1 if no event is
 * ready. */
INLINE cml_choice draw(Host *host, const cml_event *events, uint32_t *picks, uint32_t ready)
{
    while (ready > 0) {
        const uint32_t drawn = random_below(&host->random, ready);
        perturb();
        const ssize_t result = attempt(host, &events[picks[drawn]]);
        if (likely(result != NOT_READY))
            return (cml_choice){(int)picks[drawn], result};
        picks[drawn] = picks[--ready];
    }
    return (cml_choice){-1, CML_AGAIN};
}

static void withdraw_all(Offer *offers, uint32_t count)
{
    Host *host = this_host();
    for (uint32_t i = 0; i < count; i++)
        offer_withdraw(host, &offers[i]);
}

/* For a thread that has been woken. Returns index -1 if it was only poked. */
INLINE cml_choice end_wait(Thread *self, Offer *offers, uint32_t count)
{
    Offer *chosen = self->wait.chosen;
    cml_choice choice = {chosen ? (int)(chosen - offers) : -1, self->wait.result};
    if (chosen && unlikely(chosen->source->finish) && choice.result == CML_OK)
        choice.result = AFTER_COMMIT;
    if (unlikely(!chosen || self->wait.leftovers != LEFTOVERS_NONE)) {
        withdraw_all(offers, count);
        if (chosen && self->wait.leftovers == LEFTOVERS_RETAINED)
            object_release(chosen->object);
    }
    return choice;
}

/* For a thread that has found an event ready while it enrolled, and so will not park unless it has been claimed. */
static NOINLINE cml_choice back_out(Host *host, const cml_event *events, Offer *offers, uint32_t ready)
{
    Thread *self = host->current;
    perturb();
    if (!thread_claim(&host->locker, self)) {
        self->wait.offer_count = ready; /* a claimant that sees the thread parked may withdraw them all */
        wait_for_claimant(host, self);
        return end_wait(self, offers, ready);
    }
    withdraw_all(offers, ready);
    perturb();
    const ssize_t result = event_attempt(host, &events[ready]);
    if (result != NOT_READY)
        return (cml_choice){(int)ready, result};
    /* Two choices that have each seen the other's offer must not both back out, time after time. */
    spin_pause(random_below(&host->random, 8));
    return (cml_choice){-1, CML_OK};
}

/* A try does not park. That nobody has claimed it shows that there was an instant at which no event was ready. */
static NOINLINE cml_choice end_try(Host *host, Offer *offers, uint32_t count)
{
    Thread *self = host->current;
    withdraw_all(offers, count);
    perturb();
    if (thread_claim(&host->locker, self))
        return (cml_choice){-1, CML_AGAIN};
    wait_for_claimant(host, self);
    const cml_choice choice = end_wait(self, offers, count);
    return choice.index >= 0 ? choice : (cml_choice){-1, CML_OK};
}

/* Whether a claimant may withdraw the thread's other offers. */
INLINE bool are_listed(const cml_event *events, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        const Source *source = is_rendezvous(&events[i]) ? NULL : source_of(&events[i]);
        if (source && source->withdraw != cml_wait_list_withdraw)
            return false;
    }
    return true;
}

/* Enrols every event, and waits. Returns index -1 if the caller must look again; for a try, unless with CML_AGAIN. */
INLINE cml_choice offer_all(Host *host, const cml_event *events, Offer *offers, uint32_t count, cml_time limit,
                            Times *times, bool in_order, Shape shape)
{
    Thread *self = host->current;
    const Leftovers leftovers = count == 1                                        ? LEFTOVERS_NONE
                                : shape != SHAPE_ANY || are_listed(events, count) ? LEFTOVERS_LISTED
                                                                                  : LEFTOVERS_ANY;
    if (unlikely(!wait_begin(host, self, offers, count, leftovers, limit != JUST_TRY)))
        return (cml_choice){-1, CML_OK};
    for (uint32_t i = 0; i < count; i++)
        if (unlikely(!enrol(host, self, &events[i], &offers[i], in_order && i + 1 < count, shape)))
            return back_out(host, events, offers, i);
    if (unlikely(limit == JUST_TRY))
        return end_try(host, offers, count);
    perturb();
    park_timed(host, self, times, shape == SHAPE_RENDEZVOUS ? CML_FOREVER : self->wait.deadline);
    return end_wait(self, offers, count);
}

static bool has_several_objects(const cml_event *events, uint32_t count)
{
    uint32_t objects = 0;
    for (uint32_t i = 0; i < count && objects < 2; i++)
        objects += is_on_object(&events[i]);
    return objects > 1;
}

static bool has_source_event(const cml_event *events, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        if (events[i].kind_ == CML_SOURCE_)
            return true;
    return false;
}

/* A descriptor's peek knows only what the reactor has heard so far. So before a timer wins, or the choice gives up, the
 * descriptors join the draw, and their attempts ask the kernel. */
static NOINLINE cml_choice ask_sources(Host *host, const cml_event *events, uint32_t count, uint32_t *picks,
                                       Times *times)
{
    const uint32_t ready = (uint32_t)scan(host, events, count, 0, picks, times, SCAN_ASKING);
    return draw(host, events, picks + count - ready, ready);
}

INLINE bool is_time_up(const Times *times)
{
    return has_elapsed(times, times->after) || (times->now != TIME_UNKNOWN && times->at <= times->now);
}

/* Does one of the events that are ready. Returns index -1 if no event is ready, or NEEDS_TREE. */
INLINE cml_choice look(Host *host, const cml_event *events, uint32_t count, cml_time limit, uint32_t *picks,
                       Times *times, const Order *order)
{
    const int ready = order ? scan(host, events, count, limit, picks, times, SCAN_IN_ORDER)
                            : scan(host, events, count, limit, picks, times, SCAN_PEEKING);
    if (unlikely(ready == NEEDS_TREE))
        return (cml_choice){NEEDS_TREE, 0};
    uint32_t *first = picks + count - ready;
    if (order) {
        const bool is_flat = ready > 0 && !order->origins;
        const ssize_t result = likely(is_flat) ? attempt(host, &events[*first]) : NOT_READY;
        return likely(result != NOT_READY)
                   ? (cml_choice){(int)*first, result}
                   : cml_draw_in_order(host, events, order, first + is_flat, (uint32_t)ready - is_flat);
    }
    if (unlikely(is_time_up(times)) && has_source_event(events, count))
        return ask_sources(host, events, count, picks, times);
    return draw(host, events, first, (uint32_t)ready);
}

INLINE cml_choice look_again(Host *host, const cml_event *events, uint32_t count, cml_time limit, uint32_t *picks,
                             Times *times, const Order *order)
{
    times->after = limit;
    times->at = CML_FOREVER;
    return look(host, events, count, limit, picks, times, order);
}

/* Room for one choice. */
typedef struct {
    Offer *offers;
    uint32_t *picks;
} Room;

/* Waits and looks in turn until the choice is decided. With `has_looked`, the caller has just looked in vain. */
static cml_choice decide_in(Room room, const cml_event *events, uint32_t count, cml_time limit, Times *times,
                            const Order *order, bool has_looked)
{
    for (;; has_looked = false) {
        Host *host = this_host();
        Thread *self = host->current;
        cml_choice choice = {-1, CML_OK};
        if (!has_looked && limit != JUST_TRY && (choice.result = wait_interruption(host)) != CML_OK)
            return choice;
        if (!has_looked && (choice = look_again(host, events, count, limit, room.picks, times, order)).index != -1)
            return choice;
        if (has_elapsed(times, limit) && limit != JUST_TRY)
            return (cml_choice){-1, CML_TIMEOUT};
        /* A try that enrols may have to park, which a confined thread must not. */
        if (limit == JUST_TRY && (!has_several_objects(events, count) || self->wait.confinement))
            return (cml_choice){-1, CML_AGAIN};
        if (self->wait.deadline != CML_FOREVER)
            cml_notice_time(self);
        const cml_time before = times->now;
        choice = offer_all(host, events, room.offers, count, limit, times, order != NULL, SHAPE_ANY);
        if (choice.index >= 0 || (limit == JUST_TRY && choice.result == CML_AGAIN))
            return choice;
        if (times->now == before && before != TIME_UNKNOWN)
            times->now = run_now();
    }
}

static NOINLINE cml_choice decide_generally(const cml_event *events, uint32_t count, cml_time limit, Times *times,
                                            const Order *order, bool has_looked)
{
    if (count <= FEW_EVENTS) {
        uint32_t picks[FEW_EVENTS];
        Offer offers[FEW_EVENTS];
        return decide_in((Room){offers, picks}, events, count, limit, times, order, has_looked);
    }
    Offer *offers = memory_new(0, count, sizeof(Offer) + sizeof(uint32_t));
    if (!offers)
        return (cml_choice){-1, -ENOMEM};
    const Room room = {offers, (uint32_t *)(void *)(offers + count)};
    const cml_choice choice = decide_in(room, events, count, limit, times, order, has_looked);
    memory_free(offers);
    return choice;
}

/* The first look needs no offers, so it has a small frame of its own. */
INLINE cml_choice decide(Host *host, const cml_event *events, uint32_t count, cml_time limit, const Order *order)
{
    Times times = times_for(limit);
    if (likely(count <= FEW_EVENTS)) {
        uint32_t picks[FEW_EVENTS];
        const cml_choice choice = look(host, events, count, limit, picks, &times, order);
        if (choice.index != -1)
            return choice;
    }
    return decide_generally(events, count, limit, &times, order, count <= FEW_EVENTS);
}

/* Takes the times by value, so that its callers can keep them in registers. */
static NOINLINE cml_choice decide_again(const cml_event *events, uint32_t count, cml_time limit, Times times)
{
    return decide_generally(events, count, limit, &times, NULL, false);
}

/* `index` is that of the rendezvous event. The other event, if there is one, is a timer of the duration `after`. */
INLINE cml_choice await_one(Host *host, const cml_event *events, uint32_t count, cml_time limit, uint32_t index,
                            cml_time after)
{
    Times times = times_for(after);
    Offer offer;
    quick_offer_init(&offer, host->current, &events[index]);
    offer.has_timer = count > 1 && after != CML_FOREVER;
    const ssize_t result = await_offer_timed(host, &offer, quick_enrol, &times);
    return likely(result != NOT_READY) ? (cml_choice){(int)index, result} : decide_again(events, count, limit, times);
}

ssize_t cml_await_one_rendezvous(Host *host, const cml_event *event, cml_time limit)
{
    note_return_site(host);
    const ssize_t result = await_one(host, event, 1, limit, 0, limit).result;
    return RESUME_WITH(result);
}

static NOINLINE cml_choice await_rendezvous_or_timer(Host *host, const cml_event *events, cml_time limit,
                                                     uint32_t index, bool is_outermost)
{
    if (is_outermost)
        note_return_site(host);
    const cml_choice choice = await_one(host, events, 2, limit, index, MIN_OF(limit, events[1 - index].amount_));
    return is_outermost ? RESUME_WITH(choice) : choice;
}

/* One round of decide_in, for a few events of which none was ready, and whose offers go on wait lists. */
INLINE cml_choice await_few(Host *host, const cml_event *events, uint32_t count, cml_time limit, cml_time after,
                            Shape shape)
{
    Offer offers[FEW_EVENTS];
    Times times = times_for(after);
    const cml_choice choice = offer_all(host, events, offers, count, CML_FOREVER, &times, false, shape);
    return likely(choice.index >= 0) ? choice : decide_again(events, count, limit, times);
}

static NOINLINE cml_choice await_mixed(Host *host, const cml_event *events, uint32_t count, cml_time limit,
                                       cml_time after, bool is_outermost)
{
    if (is_outermost)
        note_return_site(host);
    if (host->current->wait.deadline != CML_FOREVER)
        cml_notice_time(host->current);
    const cml_choice choice = await_few(host, events, count, limit, after, SHAPE_MIXED);
    return is_outermost ? RESUME_WITH(choice) : choice;
}

/* A sleep. Its frame is small and it looks no further once its time is up, since a sleeper's stack has mostly left the
 * cache by then. */
static NOINLINE cml_choice await_duration(Host *host, const cml_event *event, cml_time limit, cml_time after)
{
    Thread *self = host->current;
    Offer offer;
    Times times = times_for(after);
    if (self->wait.deadline != CML_FOREVER)
        cml_notice_time(self);
    offer_all(host, event, &offer, 1, CML_FOREVER, &times, false, SHAPE_MIXED);
    if (likely(has_elapsed(&times, event->amount_) && !load_relaxed(&self->wait.alert)))
        return (cml_choice){0, CML_OK};
    return decide_again(event, 1, limit, times);
}

static NOINLINE cml_choice read_stop_signal(Host *host, const cml_event *events, uint32_t index)
{
    return (cml_choice){(int)index, event_attempt(host, &events[index])};
}

static NOINLINE cml_choice await_for_ever(Host *host, const cml_event *events, uint32_t count, bool is_outermost)
{
    if (is_outermost)
        note_return_site(host);
    const cml_choice choice = await_few(host, events, count, CML_FOREVER, CML_FOREVER, SHAPE_RENDEZVOUS);
    return is_outermost ? RESUME_WITH(choice) : choice;
}

static NOINLINE cml_choice meet(Host *host, const cml_event *events, uint32_t count, cml_time limit, uint32_t index)
{
    const ssize_t result = quick_attempt(host, &events[index]);
    return likely(result != NOT_READY) ? (cml_choice){(int)index, result} : cml_decide(host, events, count, limit);
}

/* As cml_decide_quickly, for a few events that are not all rendezvous. */
static NOINLINE cml_choice decide_mixed(Host *host, const cml_event *events, uint32_t count, cml_time limit,
                                        Decider *otherwise, bool is_outermost)
{
    if (unlikely(limit <= 0))
        return otherwise(host, events, count, limit);
    uint32_t flags = 0;
    cml_time after = limit;
    for (const cml_event *event = events + count; event-- != events;) {
        flags *= 16;
        if (is_rendezvous(event))
            flags += quick_peek(event);
        else if (event->kind_ == CML_AFTER_ && likely(event->amount_ > 0))
            after = MIN_OF(after, event->amount_);
        else if (is_stop_signal(event))
            flags += quick_peek_signal(event);
        else
            return otherwise(host, events, count, limit);
    }
    if (flags != 0) {
        const uint32_t index = draw_flag(host, flags);
        return is_rendezvous(&events[index]) ? meet(host, events, count, limit, index)
                                             : read_stop_signal(host, events, index);
    }
    if (count == 1 && events->kind_ == CML_AFTER_)
        return await_duration(host, events, limit, after);
    if (count == 2 && is_rendezvous(&events[events->kind_ == CML_AFTER_]) &&
        events[events->kind_ != CML_AFTER_].kind_ == CML_AFTER_)
        return await_rendezvous_or_timer(host, events, limit, events->kind_ == CML_AFTER_, is_outermost);
    return await_mixed(host, events, count, limit, after, is_outermost);
}

/* Each way out is a tail call, which saves no register and lets a wait return straight to the user's code. */
cml_choice cml_decide_quickly(Host *host, const cml_event *events, uint32_t count, cml_time limit, Decider *otherwise,
                              bool is_outermost)
{
    if (unlikely(count - 1 >= FEW_EVENTS))
        return otherwise(host, events, count, limit);
    uint32_t flags = 0;
    const cml_event *event = events + count;
    do {
        if (unlikely(!is_rendezvous(--event)))
            return decide_mixed(host, events, count, limit, otherwise, is_outermost);
        flags = 16 * flags + quick_peek(event);
    } while (event != events);
    if (flags != 0)
        return meet(host, events, count, limit, count == 1 ? 0 : draw_flag(host, flags));
    if (likely(limit == CML_FOREVER && host->current->wait.deadline == CML_FOREVER))
        return await_for_ever(host, events, count, is_outermost);
    return limit > 0 ? await_mixed(host, events, count, limit, limit, is_outermost)
                     : cml_decide(host, events, count, limit);
}

NOINLINE cml_choice cml_decide(Host *host, const cml_event *events, uint32_t count, cml_time limit)
{
    return decide(host, events, count, limit, NULL);
}

__attribute__((nonnull(5))) cml_choice cml_decide_in_order(Host *host, const cml_event *events, uint32_t count,
                                                           cml_time limit, const Order *order)
{
    return decide(host, events, count, limit, order);
}
