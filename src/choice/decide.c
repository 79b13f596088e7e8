#include "choice/decide.h"

#include "choice/events.h"
#include "commit/scope.h"
#include "platform/spin.h"

#define UNKNOWN (-1)

enum { INLINE_EVENTS = 8, FILTER_BITS_PER_EVENT = 32, WORD_BITS = 64 };

typedef struct {
    cml_time limit;
    uint32_t *picks; /* indices of events: those that seem ready, or those whose objects are retained */
    Offer *offers;   /* one for each event */
    uint64_t *filter;
    /* The clock is read only when it must be. */
    cml_time began; /* when the events were offered, or UNKNOWN */
    cml_time now;   /* or UNKNOWN, if `began` is */
    cml_time after; /* the shortest duration among the timers and the limit */
    cml_time at;    /* the earliest instant among the timers */
} Decision;

INLINE bool has_elapsed(const Decision *decision, cml_time duration)
{
    return duration <= 0 || (decision->began != UNKNOWN && time_after(decision->began, duration) <= decision->now);
}

static bool has_come(Decision *decision, cml_time instant)
{
    if (decision->now == UNKNOWN) {
        if (instant > clock_soon())
            return false;
        decision->now = clock_now();
    }
    return instant <= decision->now;
}

/* Gives 1, 0 or NEEDS_TREE. */
static int peek_other(Host *host, Decision *decision, const cml_event *event)
{
    if (event->kind_ == CML_AFTER_) {
        decision->after = MIN_OF(decision->after, event->amount_);
        return has_elapsed(decision, event->amount_);
    }
    if (event->kind_ == CML_AT_) {
        decision->at = MIN_OF(decision->at, event->amount_);
        return has_come(decision, event->amount_);
    }
    if ((event->kind_ == CML_BRANCH_ && event->fn_) || drop_of(event))
        return NEEDS_TREE;
    const Source *source = cml_source_of(event);
    return source && source->peek(host, event);
}

/* Does one of the ready events, drawn uniformly. Gives index -1 if there is none. */
INLINE cml_choice draw(Host *host, Decision *decision, const cml_event *events, uint32_t count)
{
    uint32_t *picks = decision->picks;
    uint32_t ready = 0;
    for (uint32_t i = 0; i < count; i++) {
        const cml_event *event = &events[i];
        picks[ready] = i;
        if (likely(is_rendezvous(event))) {
            ready += rendezvous_peek(event->object_, side_of(event));
        } else {
            const int answer = peek_other(host, decision, event);
            if (answer == NEEDS_TREE)
                return (cml_choice){NEEDS_TREE, 0};
            ready += (uint32_t)answer;
        }
    }
    while (ready > 0) {
        const uint32_t drawn = count == 1 ? 0 : random_below(&host->random, ready);
        const ssize_t result = event_attempt(host, &events[picks[drawn]]);
        if (likely(result != NOT_READY))
            return (cml_choice){(int)picks[drawn], result};
        picks[drawn] = picks[--ready];
    }
    return (cml_choice){-1, CML_AGAIN};
}

INLINE size_t filter_words(uint32_t count)
{
    return (size_t)MAX_OF(count, INLINE_EVENTS) * FILTER_BITS_PER_EVENT / WORD_BITS;
}

/* Once one offer is taken, the partner may release the channel (C7) while another offer on it is still to be enrolled
 * or withdrawn. So retain each object that may occur twice, as told by a filter of hashes. Gives how many. */
INLINE uint32_t retain_repeated(Decision *decision, const cml_event *events, uint32_t count)
{
    const size_t words = filter_words(count);
    if (count <= INLINE_EVENTS)
        __builtin_memset(decision->filter, 0, filter_words(INLINE_EVENTS) * sizeof(uint64_t));
    else
        memory_zero(decision->filter, words * sizeof(uint64_t));
    uint32_t retained = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (!is_on_object(&events[i]))
            continue;
        const uint64_t hash = (uintptr_t)events[i].object_ * UINT64_C(0x9e3779b97f4a7c15);
        uint64_t *word = &decision->filter[(hash >> 32) * words >> 32];
        const uint64_t bit = UINT64_C(1) << (hash >> 32) % WORD_BITS;
        if (unlikely(*word & bit)) {
            object_retain(events[i].object_);
            decision->picks[retained++] = i;
        }
        *word |= bit;
    }
    return retained;
}

/* False if the deadline came first. */
static NOINLINE bool park_outside_until(Host *host, Thread *self, cml_time deadline)
{
    const bool woken = cml_park_outside(host, deadline);
    if (!woken && !thread_claim(&host->locker, self))
        cml_park_outside(host, CML_FOREVER);
    race_acquire(self);
    return woken;
}

/* Parks, with one timer for the earliest of the timer events, the limit and the thread's deadline. */
INLINE void park(Host *host, Thread *self, Decision *decision)
{
    const cml_time after = decision->after;
    Timer timer;
    timer.deadline = MIN_OF(decision->at, self->deadline);
    timer.duration = 0;
    if (after != CML_FOREVER) {
        if (decision->began == UNKNOWN && timer.deadline == CML_FOREVER && after >= LONG_TIMER && host->worker) {
            timer.duration = after;
            timer.deadline = time_after(clock_soon(), after);
        } else {
            if (decision->began == UNKNOWN)
                decision->began = clock_now();
            timer.deadline = MIN_OF(timer.deadline, time_after(decision->began, after));
        }
    }

    bool fired = false;
    if (unlikely(!host->worker)) {
        fired = !park_outside_until(host, self, timer.deadline);
    } else {
        const bool is_timed = timer.deadline != CML_FOREVER;
        timer.thread = self;
        if (is_timed)
            timer_arm(&host->locker, &host->worker->wheel, &timer);
        wait_for_claimant(host, self);
        fired = is_timed && !timer_disarm(&this_host()->locker, &timer);
    }
    if (likely(self->chosen))
        return;

    /* Time goes no further than the timer's, so that of two timers the earlier wins, however late the thread runs. */
    decision->now = fired ? timer.deadline : clock_now();
    if (timer.duration > 0)
        decision->began = MIN_OF(timer.deadline - after, decision->now);
    self->noticed = MAX_OF(self->noticed, decision->now);
    if (self->deadline <= self->noticed)
        thread_alert(self);
}

INLINE void withdraw_all(Host *host, const cml_event *events, Offer *offers, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        event_withdraw(host, &events[i], &offers[i]);
}

typedef enum { NOTHING_READY, COMMITTED, LOOK_AGAIN } Outcome;

/* Enrols every event, and waits. A try does not wait: that nobody has claimed it shows that there was an instant at
 * which none of its events was ready. */
INLINE Outcome offer_all(Host *host, Thread *self, Decision *decision, const cml_event *events, uint32_t count,
                         cml_choice *choice)
{
    Offer *offers = decision->offers;
    const bool only_tries = decision->limit == JUST_TRY;
    if (!wait_begin(host, self, offers, count, !only_tries))
        return LOOK_AGAIN;
    uint32_t enrolled = 0;
    while (enrolled < count && likely(event_enrol(host, self, &events[enrolled], &offers[enrolled])))
        enrolled++;

    if (likely(enrolled == count && !only_tries)) {
        park(host, self, decision);
        withdraw_all(this_host(), events, offers, count);
    } else {
        /* Two choices that have each seen the other's offer must not both back out, time after time. */
        const bool backed_out = enrolled < count && thread_claim(&host->locker, self);
        withdraw_all(host, events, offers, enrolled);
        if (backed_out) {
            *choice = (cml_choice){(int)enrolled, event_attempt(host, &events[enrolled])};
            if (choice->result != NOT_READY)
                return COMMITTED;
            spin_pause(random_below(&host->random, 8));
            decision->now = decision->began == UNKNOWN ? UNKNOWN : clock_now();
            return LOOK_AGAIN;
        }
        if (enrolled == count && thread_claim(&host->locker, self))
            return NOTHING_READY;
        wait_for_claimant(host, self);
    }
    if (unlikely(!self->chosen))
        return LOOK_AGAIN;
    *choice = (cml_choice){(int)(self->chosen - offers), self->result};
    return COMMITTED;
}

static bool has_several_objects(const cml_event *events, uint32_t count)
{
    uint32_t objects = 0;
    for (uint32_t i = 0; i < count && objects < 2; i++)
        objects += is_on_object(&events[i]);
    return objects > 1;
}

INLINE cml_choice decide(Host *host, Decision *decision, const cml_event *events, uint32_t count)
{
    Thread *self = host->current;
    const cml_time limit = decision->limit;
    for (;;) {
        decision->after = limit;
        decision->at = CML_FOREVER;
        cml_choice choice = draw(host, decision, events, count);
        if (choice.index != -1)
            return choice;
        if (unlikely(has_elapsed(decision, limit))) {
            if (limit != JUST_TRY)
                return (cml_choice){-1, CML_TIMEOUT};
            if (!has_several_objects(events, count))
                return choice;
        }
        if (unlikely(self->deadline != CML_FOREVER))
            cml_notice_time(self);

        const uint32_t retained = count > 1 ? retain_repeated(decision, events, count) : 0;
        const Outcome outcome = offer_all(host, self, decision, events, count, &choice);
        for (uint32_t i = 0; unlikely(i < retained); i++)
            object_release(events[decision->picks[i]].object_);
        if (likely(outcome == COMMITTED))
            return choice;
        if (outcome == NOTHING_READY)
            return (cml_choice){-1, CML_AGAIN};

        host = this_host();
        const int reason = limit != JUST_TRY && load_relaxed(&self->alert) ? cml_interrupt_wait(host) : CML_OK;
        if (reason != CML_OK)
            return (cml_choice){-1, reason};
    }
}

cml_choice cml_decide(Host *host, const cml_event *events, uint32_t count, cml_time limit)
{
    uint32_t picks[INLINE_EVENTS];
    uint64_t filter[INLINE_EVENTS * FILTER_BITS_PER_EVENT / WORD_BITS];
    Offer offers[INLINE_EVENTS];
    Decision decision = {
        .limit = limit, .picks = picks, .offers = offers, .filter = filter, .began = UNKNOWN, .now = UNKNOWN};
    if (count == 1)
        return decide(host, &decision, events, 1);
    if (unlikely(count > INLINE_EVENTS)) {
        decision.offers = memory_new(0, count, sizeof(Offer) + sizeof(uint32_t) + FILTER_BITS_PER_EVENT / 8);
        if (!decision.offers)
            return (cml_choice){-1, -ENOMEM};
        decision.filter = (uint64_t *)(void *)(decision.offers + count);
        decision.picks = (uint32_t *)(void *)(decision.filter + filter_words(count));
    }
    const cml_choice choice = decide(host, &decision, events, count);
    if (unlikely(count > INLINE_EVENTS))
        memory_free(decision.offers);
    return choice;
}
