#include "choice/decide.h"

#include "base/spin.h"
#include "choice/quick.h"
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

/* Gives 1, 0 or NEEDS_TREE. */
static int peek_other(Host *host, Times *times, const cml_event *event)
{
    if (event->kind_ == CML_AFTER_) {
        times->after = MIN_OF(times->after, event->amount_);
        return has_elapsed(times, event->amount_);
    }
    if (event->kind_ == CML_AT_) {
        times->at = MIN_OF(times->at, event->amount_);
        return has_come(times, event->amount_);
    }
    if ((event->kind_ == CML_BRANCH_ && event->fn_) || drop_of(event))
        return NEEDS_TREE;
    const Source *source = cml_source_of(event);
    return source && source->peek(host, event);
}

/* Does one of the events that seem ready, drawn uniformly. `picks` has their indices. Gives index -1 if none is. */
INLINE cml_choice draw(Host *host, const cml_event *events, uint32_t *picks, uint32_t ready)
{
    while (ready > 0) {
        const uint32_t drawn = random_below(&host->random, ready);
        perturb();
        const ssize_t result = event_attempt(host, &events[picks[drawn]]);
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

/* For a thread that has been woken. Gives index -1 if it was only poked. */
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

static bool are_rendezvous(const cml_event *events, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        if (!is_rendezvous(&events[i]))
            return false;
    return true;
}

/* Enrols every event, and waits. Gives index -1 if the caller must look again; for a try, unless with CML_AGAIN. */
INLINE cml_choice offer_all(Host *host, const cml_event *events, Offer *offers, uint32_t count, cml_time limit,
                            Times *times, bool rendezvous)
{
    Thread *self = host->current;
    const Leftovers leftovers = count == 1                                    ? LEFTOVERS_NONE
                                : rendezvous || are_rendezvous(events, count) ? LEFTOVERS_LISTED
                                                                              : LEFTOVERS_ANY;
    if (unlikely(!wait_begin(host, self, offers, count, leftovers, limit != JUST_TRY)))
        return (cml_choice){-1, CML_OK};
    for (uint32_t i = 0; i < count; i++)
        if (unlikely(!event_enrol(host, self, &events[i], &offers[i], rendezvous)))
            return back_out(host, events, offers, i);
    if (unlikely(limit == JUST_TRY))
        return end_try(host, offers, count);
    perturb();
    park_timed(host, self, times, rendezvous ? CML_FOREVER : self->wait.deadline);
    return end_wait(self, offers, count);
}

static bool has_several_objects(const cml_event *events, uint32_t count)
{
    uint32_t objects = 0;
    for (uint32_t i = 0; i < count && objects < 2; i++)
        objects += is_on_object(&events[i]);
    return objects > 1;
}

/* Draws from all the events. Gives index -1 if none is ready, or NEEDS_TREE. */
INLINE cml_choice look(Host *host, const cml_event *events, uint32_t count, uint32_t *picks, Times *times)
{
    uint32_t ready = 0;
    for (uint32_t i = 0; i < count; i++) {
        const cml_event *event = &events[i];
        const int answer =
            is_rendezvous(event) ? rendezvous_peek(event->object_, side_of(event)) : peek_other(host, times, event);
        if (unlikely(answer == NEEDS_TREE))
            return (cml_choice){NEEDS_TREE, 0};
        picks[ready] = i;
        ready += (uint32_t)answer;
    }
    return draw(host, events, picks, ready);
}

/* As look. It goes from last to first, so that whatever was ready before the event that it finds is found too. */
static NOINLINE cml_choice look_in_order(Host *host, const cml_event *events, uint32_t count, uint32_t *picks,
                                         Times *times, const Order *order)
{
    uint32_t first = count;
    for (uint32_t i = count; i-- > 0;) {
        const int answer = peek_other(host, times, &events[i]);
        if (answer == NEEDS_TREE)
            return (cml_choice){NEEDS_TREE, 0};
        if (answer)
            picks[--first] = i;
        perturb();
    }
    return cml_draw_in_order(host, events, order, picks + first, count - first);
}

/* A descriptor's peek knows only what the reactor has heard so far. Before a choice gives up, it asks the kernel. */
static NOINLINE cml_choice ask_sources(Host *host, const cml_event *events, uint32_t count, uint32_t *picks,
                                       const Order *order)
{
    uint32_t sources = 0;
    for (uint32_t i = 0; i < count; i++)
        if (events[i].kind_ == CML_SOURCE_)
            picks[sources++] = i;
    return order ? cml_draw_in_order(host, events, order, picks, sources) : draw(host, events, picks, sources);
}

INLINE cml_choice take_if_ready(Host *host, const cml_event *events, uint32_t count, cml_time limit, uint32_t *picks,
                                Times *times, const Order *order)
{
    const cml_choice choice = unlikely(order) ? look_in_order(host, events, count, picks, times, order)
                                              : look(host, events, count, picks, times);
    return choice.index == -1 && has_elapsed(times, limit) ? ask_sources(host, events, count, picks, order) : choice;
}

static cml_choice decide_with(const cml_event *events, uint32_t count, cml_time limit, Times times, uint32_t *picks,
                              Offer *offers, const Order *order)
{
    for (;;) {
        Host *host = this_host();
        Thread *self = host->current;
        const int reason = limit != JUST_TRY && load_relaxed(&self->wait.alert) ? cml_interrupt_wait(host) : CML_OK;
        if (reason != CML_OK)
            return (cml_choice){-1, reason};
        times.after = limit;
        times.at = CML_FOREVER;
        cml_choice choice = take_if_ready(host, events, count, limit, picks, &times, order);
        if (choice.index != -1)
            return choice;
        if (has_elapsed(&times, limit) && limit != JUST_TRY)
            return (cml_choice){-1, CML_TIMEOUT};
        if (limit == JUST_TRY && !has_several_objects(events, count))
            return choice;
        if (self->wait.deadline != CML_FOREVER)
            cml_notice_time(self);
        const cml_time before = times.now;
        choice = offer_all(host, events, offers, count, limit, &times, false);
        if (choice.index >= 0)
            return choice;
        if (limit == JUST_TRY && choice.result == CML_AGAIN)
            return choice;
        if (times.now == before && before != TIME_UNKNOWN)
            times.now = run_now();
    }
}

INLINE cml_choice decide_in_room(const cml_event *events, uint32_t count, cml_time limit, Times times,
                                 const Order *order)
{
    if (count <= FEW_EVENTS) {
        uint32_t picks[FEW_EVENTS];
        Offer offers[FEW_EVENTS];
        return decide_with(events, count, limit, times, picks, offers, order);
    }
    Offer *offers = memory_new(0, count, sizeof(Offer) + sizeof(uint32_t));
    if (!offers)
        return (cml_choice){-1, -ENOMEM};
    const cml_choice choice =
        decide_with(events, count, limit, times, (uint32_t *)(void *)(offers + count), offers, order);
    memory_free(offers);
    return choice;
}

static NOINLINE cml_choice decide_generally(const cml_event *events, uint32_t count, cml_time limit, cml_time began,
                                            cml_time now)
{
    return decide_in_room(events, count, limit, (Times){.began = began, .now = now}, NULL);
}

cml_choice cml_await_one_rendezvous(Host *host, const cml_event *events, uint32_t count, cml_time limit)
{
    Times times = times_for(limit);
    if (likely(limit > 0)) {
        Offer offer;
        offer_init(&offer, host->current, &cml_rendezvous_sources[side_of(events)], events->object_, events->data_);
        const ssize_t result = await_offer(host, &offer, rendezvous_enrol_offer, &times);
        if (likely(result != NOT_READY))
            return (cml_choice){0, result};
    }
    return decide_generally(events, count, limit, times.began, times.now);
}

cml_choice cml_await_few_rendezvous(Host *host, const cml_event *events, uint32_t count, cml_time limit)
{
    Offer offers[FEW_EVENTS];
    Times times = times_for(CML_FOREVER);
    if (likely(limit == CML_FOREVER && host->current->wait.deadline == CML_FOREVER)) {
        const cml_choice choice = offer_all(host, events, offers, count, CML_FOREVER, &times, true);
        if (likely(choice.index >= 0))
            return choice;
    }
    return decide_generally(events, count, limit, TIME_UNKNOWN, TIME_UNKNOWN);
}

cml_choice cml_meet_rendezvous(Host *host, const cml_event *events, uint32_t count, cml_time limit, uint32_t index)
{
    const int status = rendezvous_attempt(host, events[index].object_, side_of(&events[index]), events[index].data_);
    return likely(status != CML_AGAIN) ? (cml_choice){(int)index, status} : cml_decide(host, events, count, limit);
}

cml_choice cml_decide(Host *host, const cml_event *events, uint32_t count, cml_time limit)
{
    (void)host;
    return decide_generally(events, count, limit, TIME_UNKNOWN, TIME_UNKNOWN);
}

cml_choice cml_decide_in_order(const cml_event *events, uint32_t count, cml_time limit, const Order *order)
{
    return decide_in_room(events, count, limit, (Times){.began = TIME_UNKNOWN, .now = TIME_UNKNOWN}, order);
}
