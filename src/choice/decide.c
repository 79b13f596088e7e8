#include "choice/decide.h"

#include "choice/offers.h"
#include "wait/await.h"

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
    return confirm_peek(host, source, event, is_first);
}

/* Returns 1 if the event seems ready, 0 if not, or NEEDS_TREE. Notes a timer in `times`. */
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
 * The scan goes backwards, so that a choice in order finds whatever was ready before the event that it takes. */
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
        if (how == SCAN_IN_ORDER && answer && is_on_object(event))
            answer = confirm_peek(host, source_of(event), event, i == 0);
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

static cml_choice look_in_order(Host *host, const cml_event *events, uint32_t count, cml_time limit, uint32_t *picks,
                                Times *times, const Order *order)
{
    for (;;) {
        const int ready = scan(host, events, count, limit, picks, times, SCAN_IN_ORDER);
        if (unlikely(ready == NEEDS_TREE))
            return (cml_choice){NEEDS_TREE, 0};
        const cml_choice choice = cml_draw_in_order(host, events, order, picks + count - ready, (uint32_t)ready);
        if (likely(choice.result != LOOK_AGAIN))
            return choice;
    }
}

/* Does one of the events that are ready. Returns index -1 if no event is ready, or NEEDS_TREE. */
INLINE cml_choice look(Host *host, const cml_event *events, uint32_t count, cml_time limit, uint32_t *picks,
                       Times *times, const Order *order)
{
    if (order)
        return look_in_order(host, events, count, limit, picks, times, order);
    const int ready = scan(host, events, count, limit, picks, times, SCAN_PEEKING);
    if (unlikely(ready == NEEDS_TREE))
        return (cml_choice){NEEDS_TREE, 0};
    if (unlikely(is_time_up(times)) && has_source_event(events, count))
        return ask_sources(host, events, count, picks, times);
    return draw(host, events, picks + count - ready, (uint32_t)ready);
}

INLINE cml_choice look_again(Host *host, const cml_event *events, uint32_t count, cml_time limit, uint32_t *picks,
                             Times *times, const Order *order)
{
    times->after = limit;
    times->at = CML_FOREVER;
    return look(host, events, count, limit, picks, times, order);
}

/* Enough for the usual wait of a connection: its input, a mailbox, a stop signal and a timer. */
enum { VERY_FEW_EVENTS = 4 };

/* The memory that one choice needs for its events. */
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
        self->wait.is_trying = limit == JUST_TRY;
        choice = offer_all(host, events, room.offers, count, limit, times, order != NULL, SHAPE_ANY);
        self->wait.is_trying = false;
        if (choice.index >= 0 || (limit == JUST_TRY && choice.result == CML_AGAIN))
            return choice;
        cml_prefetch_frames(self);
        if (times->now == before && before != TIME_UNKNOWN)
            times->now = run_now();
    }
}

/* Unused offers could push a parked thread's frames onto a second page, so the smallest choices get a smaller frame. */
static NOINLINE cml_choice decide_very_few(const cml_event *events, uint32_t count, cml_time limit, Times *times,
                                           const Order *order, bool has_looked)
{
    uint32_t picks[VERY_FEW_EVENTS];
    Offer offers[VERY_FEW_EVENTS];
    return decide_in((Room){offers, picks}, events, count, limit, times, order, has_looked);
}

static NOINLINE cml_choice decide_few(const cml_event *events, uint32_t count, cml_time limit, Times *times,
                                      const Order *order, bool has_looked)
{
    uint32_t picks[FEW_EVENTS];
    Offer offers[FEW_EVENTS];
    return decide_in((Room){offers, picks}, events, count, limit, times, order, has_looked);
}

static NOINLINE cml_choice decide_many(const cml_event *events, uint32_t count, cml_time limit, Times *times,
                                       const Order *order, bool has_looked)
{
    Offer *offers = memory_new(0, count, sizeof(Offer) + sizeof(uint32_t));
    if (!offers)
        return (cml_choice){-1, -ENOMEM};
    const Room room = {offers, (uint32_t *)(void *)(offers + count)};
    const cml_choice choice = decide_in(room, events, count, limit, times, order, has_looked);
    memory_free(offers);
    return choice;
}

INLINE cml_choice decide_generally(const cml_event *events, uint32_t count, cml_time limit, Times *times,
                                   const Order *order, bool has_looked)
{
    return (count <= VERY_FEW_EVENTS ? decide_very_few
            : count <= FEW_EVENTS    ? decide_few
                                     : decide_many)(events, count, limit, times, order, has_looked);
}

/* The first look needs no offers, so that look has a small frame of its own. */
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

NOINLINE cml_choice cml_decide_again(const cml_event *events, uint32_t count, cml_time limit, Times times)
{
    return decide_generally(events, count, limit, &times, NULL, false);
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
