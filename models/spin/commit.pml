/* The commit protocol, on rendezvous channels.
 *
 * Mirrors decide_in in choice/decide.c, choice/offers.[ch], wait/offer.h, channel/rendezvous.[ch] and cml_scope_cancel.
 * A timer is a poke without the cancellation. Branches, ivars, groups, descriptors, lookouts and the order of
 * cml_choose_first are left out.
 *
 * A choice commits at most one event, and never with itself. A value is taken once if its send gave OK, and otherwise
 * never. Nobody stays parked beside a partner, on a closed channel, or after a cancellation. A try gives AGAIN only if
 * at some instant nothing was ready. No offer outlives its choice, and nobody touches a channel that has been freed as
 * early as C7 allows.
 *
 *     holds CROSSING
 *     holds BOTH_SIDES
 *     holds CANCEL_AND_CLOSE
 *     holds TRY
 *     holds TRY_AND_CLOSE
 *     holds EARLY_RELEASE
 *     holds TRY_AND_EARLY_RELEASE
 *     catches CROSSING NO_SELF_CLAIM: lost_wake_up
 *     catches CROSSING NO_SECOND_LOOK: lost_wake_up
 *     catches CANCEL_AND_CLOSE ALERT_IGNORED: lost_wake_up
 *     catches TRY TRY_TRUSTS_PEEKS: false_again
 *     catches TRY_AND_CLOSE REFUSES_BEFORE_CLOSING: false_again
 *     catches EARLY_RELEASE NO_RETAIN: use_after_free
 *     catches TRY_AND_EARLY_RELEASE NO_RETAIN: use_after_free
 */

#define THREADS 3
#include "waiting.pml"

#define X 0
#define Y 1

mtype = { LEFTOVERS_NONE, LEFTOVERS_RENDEZVOUS, LEFTOVERS_RETAINED };
errors met_itself, offer_outlives_wait, wrong_shortcut, leak;

/* The program. Thread t has the events, and offers, 2t and perhaps 2t + 1. Queue 2c + side is at channel c. */
byte queue_of[2 * THREADS], count[THREADS];
byte trier = NONE;    /* uses cml_try_choose */
byte releaser = NONE; /* has the only reference to X, and releases it once its event there is done */

byte queue[4]; /* sets of offers: the draw may take any of the first four */
bool closed[4]; /* its length is RENDEZVOUS_CLOSED */
bool taken[2];
byte references[2] = 1;

bool alert[THREADS];
byte chosen[THREADS], offer_count[THREADS];
mtype leftovers[THREADS];

/* For the properties alone. */
byte transfers[THREADS], successes[THREADS];
byte sleeping_offers; /* of threads that have enrolled them all, and are not claimed */
bool closing[4];      /* the queue's offers may be refused from here on */
bool was_idle;        /* since the try began, at some instant none of its events was ready */

#define CHANNEL(offer) (queue_of[offer] / 2)
#define OPPOSITE(offer) queue[queue_of[offer] ^ 1]
#define IS_CLOSED(offer) closed[queue_of[offer] ^ 1]
#define OFFERS_OF(thread) (3 << 2 * (thread))
#define IS_QUEUED(offer) HAS(queue[queue_of[offer]], offer)
#define IS_READY(offer) (closing[queue_of[offer] ^ 1] || (OPPOSITE(offer) & sleeping_offers & ~OFFERS_OF(offer / 2)))
#define HAS_READY(thread) (IS_READY((2 * thread)) || (count[thread] == 2 && IS_READY((2 * thread + 1))))

#define touch(channel) check(use_after_free, references[channel] > 0)

inline lock_channel(channel) { atomic { lock(taken[channel]); touch(channel) } }
inline unlock_channel(channel) { atomic { touch(channel); unlock(taken[channel]) } }
inline queue_remove(offer) { queue[queue_of[offer]] = queue[queue_of[offer]] & ~BIT(offer) }

inline thread_claim(thread)
{
    atomic {
        claim(thread, claimed);
        sleeping_offers = sleeping_offers & ~OFFERS_OF(thread);
        was_idle = was_idle || (trier != NONE && !HAS_READY(trier))
    }
}

/* Leaves a claimed offer in `partner`, unless the queue runs out. */
inline claim_from(offers)
{
    claimed = false;
    do
    :: atomic { !claimed && offers != 0 -> pick(partner, offers); thread_claim(partner / 2) }
       queue_remove(partner)
    :: else -> break
    od
}

inline queue_withdraw(offer)
{
    lock_channel(CHANNEL(offer));
    atomic { queue_remove(offer); unlock_channel(CHANNEL(offer)) }
}

/* A parked thread may get the retain too, as an outside thread or one with other kinds of events does. */
inline clear_leftovers(thread)
{
    if
    :: leftovers[thread] == LEFTOVERS_NONE
    :: leftovers[thread] == LEFTOVERS_RENDEZVOUS && HAS(parked, thread) ->
        leftovers[thread] = LEFTOVERS_NONE;
        when(offer_count[thread] == 2, queue_withdraw((partner ^ 1)))
    :: leftovers[thread] == LEFTOVERS_RENDEZVOUS ->
#ifndef FAULT_NO_RETAIN
        atomic { references[CHANNEL(partner)]++; leftovers[thread] = LEFTOVERS_RETAINED }
#endif
    fi
}

/* rendezvous_attempt */
inline attempt()
{
    lock_channel(CHANNEL(event));
    claim_from(OPPOSITE(event));
    atomic {
        status = (claimed -> OK : (IS_CLOSED(event) -> CLOSED : AGAIN));
        unlock_channel(CHANNEL(event))
    }
    if
    :: claimed ->
        clear_leftovers(partner / 2);
        atomic {
            touch(CHANNEL(event));
            check(met_itself, partner / 2 != self);
            transfers[self]++;
            transfers[partner / 2]++;
            check(lost_or_doubled, transfers[self] == 1 && transfers[partner / 2] == 1);
            chosen[partner / 2] = partner;
            result[partner / 2] = OK;
            wake_all(BIT(partner / 2));
            partner = 0
        }
    :: else -> partner = 0
    fi
}

/* rendezvous_peek */
inline peek()
{
    atomic { touch(CHANNEL(event)); picks = picks | ((OPPOSITE(event) != 0 || IS_CLOSED(event)) << event) }
}

/* rendezvous_enrol. The shortcut in has_partner is not taken, but shown to give the same answer. */
inline enrol()
{
    lock_channel(CHANNEL(event));
    atomic {
        must_wait = !IS_CLOSED(event) && (OPPOSITE(event) & ~OFFERS_OF(self)) == 0;
#ifdef FAULT_NO_SECOND_LOOK
        must_wait = true;
#endif
        check(wrong_shortcut, must_wait || (queue[queue_of[event]] & OFFERS_OF(self)) == 0);
        queue[queue_of[event]] = queue[queue_of[event]] | (must_wait << event)
    }
    unlock_channel(CHANNEL(event))
}

inline withdraw_all()
{
    when(IS_QUEUED(2 * self), queue_withdraw(2 * self));
    when(IS_QUEUED(2 * self + 1), queue_withdraw(2 * self + 1))
}

inline end_wait()
{
    wait_for_claimant(self);
    atomic { event = chosen[self]; status = result[self] }
    when(event == NONE || leftovers[self] != LEFTOVERS_NONE, withdraw_all());
    when(leftovers[self] == LEFTOVERS_RETAINED, references[CHANNEL(event)]--)
}

inline back_out()
{
#ifdef FAULT_NO_SELF_CLAIM
    claimed = true;
#else
    thread_claim(self);
#endif
    if
    :: claimed -> withdraw_all(); attempt()
    :: else -> offer_count[self] = event - 2 * self; end_wait()
    fi
}

#ifdef FAULT_ALERT_IGNORED
#define MAY_BEGIN true
#else
#define MAY_BEGIN (self == trier || !alert[self])
#endif

#ifdef FAULT_TRY_TRUSTS_PEEKS
#define PEEKS_SUFFICE true
#else
#define PEEKS_SUFFICE (count[self] == 1)
#endif

proctype chooser(byte self)
{
    byte event, partner, picks;
    bool claimed, must_wait;
    mtype status = AGAIN;

    when(self == trier, was_idle = !HAS_READY(self));
    do
    :: status != AGAIN -> break
    :: status == AGAIN && self != trier && alert[self] -> status = CANCELED
    :: else ->
        for (event : 2 * self .. 2 * self + count[self] - 1) { peek() }
        do
        :: atomic { picks != 0 && status == AGAIN -> pick(event, picks); picks = picks & ~BIT(event) }
           attempt()
        :: else -> picks = 0; break
        od;
        when(status != AGAIN || (self == trier && PEEKS_SUFFICE), break);

        atomic { /* wait_begin */
            must_wait = MAY_BEGIN;
            waiting = waiting | (must_wait << self);
            chosen[self] = NONE;
            result[self] = AGAIN;
            offer_count[self] = count[self];
            leftovers[self] = (count[self] == 1 -> LEFTOVERS_NONE : LEFTOVERS_RENDEZVOUS);
            event = 2 * self
        }
        do
        :: !must_wait -> break
        :: must_wait && event < 2 * self + count[self] ->
            enrol();
            if
            :: must_wait -> event++
            :: else -> back_out()
            fi
        :: must_wait && event == 2 * self + count[self] ->
            if
            :: self == trier -> withdraw_all(); thread_claim(self); when(claimed, goto done)
            :: else -> sleeping_offers = sleeping_offers | (HAS(waiting, self) * OFFERS_OF(self))
            fi;
            end_wait();
            break
        od
    od;

done:
    atomic {
        check(offer_outlives_wait, !IS_QUEUED(2 * self) && !IS_QUEUED(2 * self + 1));
        check(false_again, status != AGAIN || was_idle);
        successes[self] = status == OK;
        when(self == releaser && (status == OK || status == CLOSED) && CHANNEL(event) == X, references[X]--);
        running = running & ~BIT(self)
    }
}

proctype closer(byte channel)
{
    byte partner, side, refused;
    bool claimed;
    lock_channel(channel);
    for (side : 2 * channel .. 2 * channel + 1) {
        atomic {
            closing[side] = true;
#ifndef FAULT_REFUSES_BEFORE_CLOSING
            closed[side] = true
#endif
        }
        do
        :: claim_from(queue[side]);
           when(!claimed, break);
           atomic { chosen[partner / 2] = partner; result[partner / 2] = CLOSED; refused = refused | BIT(partner / 2) }
        od;
        closed[side] = true
    }
    unlock_channel(channel);
    wake_all(refused)
}

proctype poker(byte thread; bool cancels)
{
    bool claimed;
    alert[thread] = alert[thread] || cancels;
    thread_claim(thread);
    wake_all(claimed << thread)
}

inline add_event(thread, side, channel)
{
    queue_of[2 * thread + count[thread]] = 2 * channel + side;
    count[thread]++;
    running = running | BIT(thread)
}

init
{
    byte t;
    atomic {
#if defined(CROSSING)
        add_event(0, SEND, X); add_event(0, RECEIVE, Y);
        add_event(1, SEND, Y); add_event(1, RECEIVE, X);
        add_event(2, RECEIVE, X);
#elif defined(BOTH_SIDES)
        add_event(0, SEND, X); add_event(0, RECEIVE, X);
        add_event(1, RECEIVE, X); add_event(1, SEND, X);
        run poker(0, false);
#elif defined(CANCEL_AND_CLOSE)
        add_event(0, SEND, X); add_event(0, RECEIVE, Y);
        run poker(0, true);
        if
        :: add_event(1, RECEIVE, X); add_event(1, SEND, Y); run closer(Y)
        :: add_event(1, RECEIVE, X); add_event(1, SEND, Y)
        :: skip
        fi;
#elif defined(TRY)
        add_event(0, RECEIVE, X); add_event(0, RECEIVE, Y); trier = 0;
        add_event(1, SEND, X);
        add_event(2, SEND, Y);
        run poker(2, true);
#elif defined(TRY_AND_CLOSE)
        add_event(0, RECEIVE, X); trier = 0;
        add_event(1, SEND, X);
        run closer(X);
#elif defined(EARLY_RELEASE)
        add_event(1, RECEIVE, X); releaser = 1;
        if
        :: add_event(0, SEND, X); add_event(0, SEND, X)
        :: add_event(0, SEND, X); add_event(0, RECEIVE, Y); add_event(2, SEND, Y)
        :: add_event(1, RECEIVE, Y); run closer(X)
        fi;
#elif defined(TRY_AND_EARLY_RELEASE)
        add_event(0, SEND, X); add_event(0, RECEIVE, Y); trier = 0;
        add_event(1, RECEIVE, X); releaser = 1;
        add_event(2, SEND, Y);
#else
#error "no such scenario"
#endif
        for (t : 0 .. THREADS - 1) { when(count[t] > 0, run chooser(t)) }
    }

    atomic {
        await_standstill();
        for (t : 0 .. THREADS - 1) {
            check(lost_wake_up, !HAS(running, t) || !(alert[t] || HAS_READY(t)));
            check(lost_or_doubled, transfers[t] == successes[t])
        }
        check(leak, references[X] <= 1 && references[Y] == 1)
    }
}
