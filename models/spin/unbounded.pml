/* The receivers that wait beside an unbounded channel: ASKING and QUEUED, hand-over, serving, and requests.
 *
 * Mirrors channel/unbounded/unbounded.c, `block` in message/plain.c, and give_up_to_owner in atomics/lock.c. The queue is what
 * segments.pml shows it to be: a sender takes a place and then fills it, and a take breaks the empty places in its way.
 * The lock may start out biased to any thread. A rival makes an offer stale, as in bounded.pml. A sender that
 * waits for the lock because a waiter outranks others is a sender whose second try succeeds.
 *
 * Each value whose send gave OK is received once or is still inside, and overtakes none whose send had returned. Nobody
 * stays parked beside a value, or after a close. A try gives AGAIN only if at some instant the channel was open, and
 * every send that had returned had been received. The channel is not touched after an early release (C7).
 *
 *     holds ONE_WAITER
 *     holds STALE_OFFER
 *     holds TWO_SENDERS
 *     holds TRY
 *     holds TRY_CHOOSE
 *     holds CLOSE
 *     holds TRY_AND_CLOSE
 *     holds EARLY_RELEASE
 *     catches ONE_WAITER LOOK_BEFORE_ASKING: out_of_order
 *     catches ONE_WAITER REVOKER_JUST_LEAVES: lost_wake_up
 *     catches STALE_OFFER STALE_OFFER_SERVED: lost_wake_up
 *     catches TWO_SENDERS HAND_OVER_IGNORES_REQUESTS: out_of_order
 *     catches TRY TRY_IGNORES_REQUESTS: false_again
 *     catches TRY_CHOOSE WITHDRAWAL_IGNORES_REQUESTS: false_again
 *     catches TRY_AND_CLOSE STATE_READ_ONCE: false_again
 *     catches EARLY_RELEASE NO_RETAIN: use_after_free
 */

#define THREADS 3
#include "waiting.pml"

#define ASKING 1
#define QUEUED 2
#define IS_CLOSED 4

mtype = { BLOCKING, TRYING, CHOOSING };

byte state, requests, requests_served, references = 1;
chan waiters = [THREADS] of { byte };

bool taken, held, revoked;
byte bias = NONE;

/* A value is 2 * sender + its number, counted from 0. The bytes are sets of them. */
chan places = [4] of { byte };
byte filled, broken;

/* For the properties alone. */
byte sent, received, sent_before[4];
bool was_idle;

#define HAS_REQUESTS (requests != requests_served)
#define IS_IDLE (!(state & IS_CLOSED) && (sent & ~received) == 0)
#define touch check(use_after_free, references > 0)

inline lock_channel(may_give_up)
{
    locked = false;
    if
    :: bias == self -> held = true; locked = !revoked; held = locked
    :: else
    fi;
    do
    :: locked -> break
    :: !locked && may_give_up && taken -> break
    :: atomic { !locked && !taken -> touch; taken = true; revoked = true; locked = bias == NONE }
        if
        :: locked
        :: atomic { !locked && !held -> bias = NONE; locked = true }
        :: !locked && held && may_give_up ->
            taken = false;
#ifdef FAULT_REVOKER_JUST_LEAVES
            break
#else
            when(held, break)
#endif
        fi
    od
}

inline unlock_channel()
{
    atomic {
        touch;
        if
        :: bias == self -> held = false
        :: else -> taken = false
        fi
    }
}

inline deliver(value)
{
    check(lost_or_doubled, !HAS(received, value));
    check(out_of_order, (sent_before[value] & ~received) == 0);
    received = received | BIT(value);
    was_idle = was_idle || IS_IDLE
}

inline take(is_closed)
{
    atomic {
        touch;
        status = (is_closed -> CLOSED : AGAIN);
        do
        :: status != OK && len(places) > 0 ->
            places ? other;
            if
            :: HAS(filled, other) -> deliver(other); status = OK
            :: else -> broken = broken | BIT(other)
            fi
        :: else -> other = 0; break
        od
    }
}

inline update_state() { atomic { touch; state = (state & IS_CLOSED) | (len(waiters) > 0 -> ASKING | QUEUED : 0) } }

inline commit(thread, outcome) { result[thread] = outcome; served = served | BIT(thread) }

#ifdef FAULT_STALE_OFFER_SERVED
#define IS_STALE(thread) false
#else
#define IS_STALE(thread) !HAS(waiting, thread)
#endif

inline serve()
{
    seen = requests;
    do
    :: atomic { len(waiters) > 0 ->
            waiters ? <waiter>;
            if
            :: IS_STALE(waiter) -> status = OK
            :: else ->
                take(state & IS_CLOSED);
                when(status != AGAIN, waiting = waiting & ~BIT(waiter); commit(waiter, status))
            fi;
            waiter = 0
        }
        if
        :: status == AGAIN -> break
        :: atomic { status != AGAIN -> waiters ? _ }
        fi
    :: else -> break
    od;
    update_state();
    atomic { requests_served = seen; seen = 0; status = AGAIN }
}

inline leave()
{
    do
    :: update_state();
       unlock_channel();
       atomic { touch; locked = HAS_REQUESTS }
       when(locked, lock_channel(true));
       if
       :: locked -> serve()
       :: else -> break
       fi
    od;
    atomic { wake_all(served); served = 0 }
}

inline serve_or_request()
{
    lock_channel(true);
    when(!locked, requests++; lock_channel(true));
    when(locked, serve(); leave())
}

#ifdef FAULT_HAND_OVER_IGNORES_REQUESTS
#define MAY_HAND_OVER true
#else
#define MAY_HAND_OVER !HAS_REQUESTS
#endif

inline hand_over()
{
    when(MAY_HAND_OVER, lock_channel(true));
    if
    :: locked ->
        if
        :: MAY_HAND_OVER ->
            do
            :: atomic { outcome != OK && len(waiters) > 0 ->
                    waiters ? <waiter>;
                    claim(waiter, claimed);
                    when(claimed, deliver(value); commit(waiter, OK); outcome = OK);
                    waiter = 0
                }
                waiters ? _
            :: else -> break
            od
        :: else
        fi;
        leave()
    :: else
    fi
}

inline fill()
{
    atomic {
        outcome = (HAS(broken, value) -> AGAIN : OK);
        filled = filled | ((outcome == OK) << value);
        broken = broken & ~BIT(value)
    }
}

#ifdef FAULT_NO_RETAIN
#define RETAINED 0
#else
#define RETAINED 1
#endif

inline put()
{
    places ! value;
    if
    :: state == 0 -> fill()
    :: else ->
        references = references + RETAINED;
        if
        :: state & IS_CLOSED -> outcome = CLOSED
        :: else -> fill()
        fi;
        atomic { touch; claimed = outcome == OK && (state & ASKING) }
        when(claimed, serve_or_request());
        references = references - RETAINED
    fi
}

#define LOCALS byte seen, waiter, other, served; bool locked, claimed; mtype status, outcome

proctype sender(byte self; byte calls)
{
    LOCALS;
    byte value = 2 * self;
    do
    :: atomic { calls > 0 -> outcome = AGAIN; sent_before[value] = sent }
        do
        :: atomic { outcome == AGAIN && (state & IS_CLOSED) -> outcome = CLOSED }
        :: outcome == AGAIN && state == (ASKING | QUEUED) -> hand_over(); when(outcome == AGAIN, goto take_place)
        :: outcome == AGAIN && state <= ASKING ->
take_place:
            put()
        :: else -> break
        od;
        atomic { sent = sent | ((outcome == OK) << value); value++; calls-- }
    :: else -> break
    od;
    running = running & ~BIT(self)
}

#ifdef FAULT_TRY_IGNORES_REQUESTS
#define MAY_BE_SPOKEN_FOR true
#else
#define MAY_BE_SPOKEN_FOR !HAS_REQUESTS
#endif

/* cml_unbounded_receive */
inline receive()
{
    seen = state;
    claimed = (seen & QUEUED) && MAY_BE_SPOKEN_FOR;
    if
    :: claimed && state == (ASKING | QUEUED) -> status = AGAIN
    :: else ->
        take(seen & IS_CLOSED);
#ifndef FAULT_STATE_READ_ONCE
        when(status == AGAIN && (state & IS_CLOSED), take(true))
#endif
    fi;
    atomic { outcome = status; seen = 0; claimed = false }
}

inline enrol()
{
    lock_channel(false);
    if
    :: state == 0 ->
#ifdef FAULT_LOOK_BEFORE_ASKING
        enrolled = len(places) == 0;
        state = ASKING
#else
        state = ASKING;
        enrolled = len(places) == 0
#endif
    :: else -> enrolled = state == (ASKING | QUEUED)
    fi;
    when(enrolled, waiters ! self);
    leave()
}

inline withdraw()
{
    if
    :: waiters ?? [eval(self)] ->
        lock_channel(false);
#ifndef FAULT_WITHDRAWAL_IGNORES_REQUESTS
        when(HAS_REQUESTS, serve());
#endif
        when(waiters ?? [eval(self)], waiters ?? eval(self));
        leave()
    :: else
    fi
}

/* CHOOSING is cml_try_choose with other events that are never ready. */
proctype receiver(byte self; mtype how; bool releases)
{
    LOCALS;
    bool enrolled;
    when(how != BLOCKING, was_idle = IS_IDLE);
    do
    :: receive();
       when(outcome != AGAIN || how == TRYING, break);
       atomic { waiting = waiting | BIT(self); result[self] = AGAIN }
       enrol();
       when(enrolled && how == CHOOSING, was_idle = IS_IDLE; withdraw());
       when(!enrolled || how == CHOOSING, atomic { claim(self, claimed) });
       if
       :: claimed && enrolled -> break
       :: claimed && !enrolled
       :: else -> wait_for_claimant(self); outcome = result[self]; withdraw(); when(outcome != AGAIN, break)
       fi
    od;
    atomic {
        check(false_again, outcome != AGAIN || was_idle);
        references = references - releases;
        running = running & ~BIT(self)
    }
}

proctype closer(byte self)
{
    LOCALS;
    references = references + RETAINED;
    lock_channel(false);
    state = state | IS_CLOSED;
    serve();
    leave();
    references = references - RETAINED;
    running = running & ~BIT(self)
}

proctype rival(byte thread)
{
    bool claimed;
    atomic { claim(thread, claimed); when(claimed, result[thread] = ELSEWHERE) }
    wake_all(claimed << thread)
}

init
{
    byte other;
    mtype status;
    atomic {
        running = 7;
        if
        :: pick(bias, running)
        :: skip
        fi;
#if defined(ONE_WAITER)
        run sender(0, 2); run receiver(1, BLOCKING, false); running = 3
#elif defined(STALE_OFFER)
        run sender(0, 1); run receiver(1, BLOCKING, false); run receiver(2, BLOCKING, false); run rival(1)
#elif defined(TWO_SENDERS)
        run sender(0, 2); run sender(1, 1); run receiver(2, BLOCKING, false)
#elif defined(TRY)
        run sender(0, 2); run receiver(1, BLOCKING, false); run receiver(2, TRYING, false)
#elif defined(TRY_CHOOSE)
        run sender(0, 1); run receiver(1, BLOCKING, false); run receiver(2, CHOOSING, false)
#elif defined(CLOSE)
        run sender(0, 1); run receiver(1, BLOCKING, false); run closer(2)
#elif defined(TRY_AND_CLOSE)
        places ! 0; filled = 1; sent = 1;
        run receiver(0, TRYING, false); run receiver(1, BLOCKING, false); run closer(2)
#elif defined(EARLY_RELEASE)
        run receiver(1, BLOCKING, true); running = 3;
        if
        :: run sender(0, 1)
        :: run closer(0)
        fi
#else
#error "no such scenario"
#endif
    }

    atomic {
        await_standstill();
        check(lost_wake_up, running == 0 || IS_IDLE);
        references = 1;
        do
        :: take(false); when(status != OK, break)
        od;
        check(lost_or_doubled, sent == received)
    }
}
