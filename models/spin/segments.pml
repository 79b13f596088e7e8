/* The queue inside an unbounded channel: breaking cells, appending, sealing, and freeing segments.
 * Hazard marks are left out, since they only spare a fence; see relacy/hazard.hpp.
 *
 * Mirrors channel/unbounded/segments.[ch], atomics/hazard.[ch], and the sender's test for a close in channel/unbounded/unbounded.c. Segments
 * have two cells, and the first of all is used up, so that few values reach every path. Freed segments are used again.
 * Tickets are plain counters here; tickets.pml is about their bias.
 *
 * Each value whose send gave OK is received once or is still inside. A take gives none that was sent after one still
 * unclaimed, and finds nothing only if every send that had returned is claimed. No send succeeds whose value a receiver
 * that saw the close has missed. No freed segment is touched, even after an early release (C7), and none is lost.
 *
 *     holds TWO_SENDERS
 *     holds TWO_RECEIVERS
 *     holds CLOSE
 *     holds EARLY_RELEASE
 *     catches TWO_SENDERS VERDICT_UNREAD: out_of_order
 *     catches TWO_SENDERS EMPTY_CELL_MEANS_EMPTY: false_again
 *     catches TWO_SENDERS HAZARD_UNCHECKED: use_after_free
 *     catches TWO_SENDERS SENDERS_END_LEFT_BEHIND: use_after_free
 *     catches CLOSE NO_SEAL: sent_after_close
 *     catches EARLY_RELEASE DESTROY_IGNORES_HAZARDS: use_after_free
 */

#include "common.pml"

#define THREADS 3
#define SEGMENTS 4
#define COUNT 2
#define SEND 0
#define RECEIVE 1

mtype = { OK, AGAIN, CLOSED, DOUBTED, KEPT, BROKEN };
errors lost_or_doubled, out_of_order, false_again, sent_after_close, use_after_free, leak, too_few_segments, stuck;

typedef Segment {
    byte next = NONE;
    byte tickets[2];
    byte value[COUNT] = NONE; /* NONE until the cell is full */
    mtype verdict[COUNT]
};

Segment segments[SEGMENTS];
byte allocated = 1, retired; /* sets of segments */
byte ends[2], hazard[THREADS] = NONE;
bool closed;

/* For the properties alone. A value is 2 * sender + its number, counted from 0, and these are sets of them. */
byte sent, received, sent_before[4];
byte claimed_cells[SEGMENTS]; /* their receivers have the tickets, and have yet to finish */
bool is_drained;
byte running;

#define here segments[segment]
#define touch(s) check(use_after_free, HAS(allocated, s))
#define at(action) atomic { touch(segment); action }

inline memory_free(s)
{
    atomic {
        touch(s);
        allocated = allocated & ~BIT(s);
        segments[s].next = NONE;
        segments[s].tickets[SEND] = 0; segments[s].tickets[RECEIVE] = 0;
        segments[s].value[0] = NONE; segments[s].value[1] = NONE;
        segments[s].verdict[0] = 0; segments[s].verdict[1] = 0
    }
}

inline protect_end(side)
{
    do
    :: segment = ends[side];
       hazard[self] = segment;
#ifdef FAULT_HAZARD_UNCHECKED
       break
#else
       when(ends[side] == segment, break)
#endif
    od
}

/* cml_hazard_dispose */
inline dispose(s)
{
    do
    :: atomic { other < THREADS && hazard[other] != s -> other++ }
    :: atomic { other < THREADS && hazard[other] == s -> retired = retired | BIT(s); other = 0; break }
    :: atomic { other == THREADS -> memory_free(s); other = 0; break }
    od
}

#define move_end(side, from, to) ends[side] = (ends[side] == from -> to : ends[side])

inline append()
{
    at(next = here.next);
    if
    :: next == NONE ->
        atomic {
            do
            :: HAS(allocated, fresh) -> fresh++
            :: else -> break
            od;
            check(too_few_segments, fresh < SEGMENTS);
            allocated = allocated | BIT(fresh);
            segments[fresh].tickets[SEND] = 1;
            segments[fresh].value[0] = item;
            touch(segment);
            if
            :: here.next == NONE -> here.next = fresh; status = OK
            :: else -> memory_free(fresh)
            fi;
            next = here.next;
            fresh = 0
        }
    :: else
    fi;
    atomic {
        if
        :: next == segment -> status = CLOSED
        :: else -> move_end(SEND, segment, next)
        fi;
        next = 0
    }
}

inline place_fill()
{
    at(here.value[ticket] = item);
#ifdef FAULT_VERDICT_UNREAD
    status = OK
#else
    at(when(here.verdict[ticket] == 0, status = OK));
    when(status != OK, at(when(here.verdict[ticket] == DOUBTED, here.verdict[ticket] = KEPT; status = OK)))
#endif
}

proctype sender(byte self; byte calls)
{
    byte item = 2 * self, segment, ticket, next, fresh;
    mtype status;
    do
    :: atomic { calls > 0 -> status = AGAIN; sent_before[item] = sent }
        do
        :: status == AGAIN ->
            protect_end(SEND);
            at(ticket = here.tickets[SEND]; here.tickets[SEND] = (ticket < COUNT -> ticket + 1 : COUNT + 1));
            if
            :: closed -> status = CLOSED
            :: !closed && ticket >= COUNT -> append()
            :: !closed && ticket < COUNT -> place_fill()
            fi;
            atomic { hazard[self] = NONE; segment = 0; ticket = 0 }
        :: else -> break
        od;
        atomic { sent = sent | ((status == OK) << item); item++; calls-- }
    :: else -> break
    od;
    running--
}

/* Gives `found`: whether there is another segment. */
inline advance()
{
    atomic {
        touch(segment);
        next = here.next;
#ifndef FAULT_NO_SEAL
        when(seal && next == NONE, here.next = segment);
#endif
        found = next != NONE && next != segment
    }
    if
    :: found ->
#ifndef FAULT_SENDERS_END_LEFT_BEHIND
        move_end(SEND, segment, next);
#endif
        atomic { first = (ends[RECEIVE] == segment -> segment : NONE); move_end(RECEIVE, segment, next) }
        when(first != NONE, protect_end(RECEIVE); dispose(first))
    :: else
    fi;
    atomic { first = 0; next = 0 }
}

inline find_value()
{
    do
    :: protect_end(RECEIVE);
       at(ticket = here.tickets[RECEIVE]);
       if
       :: ticket < COUNT ->
            at(found = here.value[ticket] != NONE);
#ifndef FAULT_EMPTY_CELL_MEANS_EMPTY
            when(!found, at(found = here.tickets[SEND] > ticket));
#endif
            break
       :: else -> advance(); when(!found, break)
       fi
    od
}

inline await_or_break()
{
    at(here.verdict[ticket] = DOUBTED);
    at(found = here.value[ticket] != NONE);
    when(!found, at(found = here.verdict[ticket] != DOUBTED; when(!found, here.verdict[ticket] = BROKEN)))
}

#define CLAIMED_AT(s, i) (HAS(claimed_cells[s], i) && segments[s].value[i] != NONE -> BIT(segments[s].value[i]) : 0)
#define CLAIMED_IN(s) (CLAIMED_AT(s, 0) | CLAIMED_AT(s, 1))
#define CLAIMED (received | CLAIMED_IN(0) | CLAIMED_IN(1) | CLAIMED_IN(2) | CLAIMED_IN(3))

inline deliver()
{
    check(lost_or_doubled, !HAS(received, here.value[ticket]));
    check(out_of_order, (sent_before[here.value[ticket]] & ~CLAIMED) == 0);
    received = received | BIT(here.value[ticket])
}

/* cml_segments_take */
inline take()
{
    atomic { seal = closed; returned = sent }
    do
    :: find_value();
       when(!found, break);
       atomic {
           touch(segment);
           ticket = here.tickets[RECEIVE];
           found = ticket < COUNT;
           when(found, here.tickets[RECEIVE]++; claimed_cells[segment] = claimed_cells[segment] | BIT(ticket))
       }
       if
       :: found ->
            at(found = here.value[ticket] != NONE);
            when(!found, await_or_break());
            at(when(found, deliver()); claimed_cells[segment] = claimed_cells[segment] & ~BIT(ticket));
            when(found, break)
       :: else
       fi
    od;
    atomic {
        check(false_again, found || (returned & ~CLAIMED) == 0);
        is_drained = is_drained || (seal && !found);
        hazard[self] = NONE; segment = 0; ticket = 0; returned = 0
    }
}

/* cml_segments_destroy, with a drop function that counts the values as received. */
inline destroy()
{
    do
    :: ends[RECEIVE] == NONE -> break
    :: else ->
        atomic {
            segment = ends[RECEIVE];
            touch(segment);
            for (ticket : here.tickets[RECEIVE] .. COUNT - 1) {
                when(here.value[ticket] != NONE, check(sent_after_close, !is_drained); deliver())
            }
            ends[RECEIVE] = (here.next == segment -> NONE : here.next)
        }
#ifdef FAULT_DESTROY_IGNORES_HAZARDS
        memory_free(segment)
#else
        dispose(segment)
#endif
    od
}

proctype receiver(byte self; byte calls; bool releases)
{
    byte segment, ticket, next, first, other, returned;
    bool found, seal;
    do
    :: calls > 0 -> take(); calls--
    :: else -> break
    od;
    /* A sender that appends has taken a reference first, so only one that filled a cell can still be at work. */
    when(releases && found && ends[RECEIVE] == 0, destroy());
    running--
}

proctype closer() { closed = true }

init
{
    byte segment, ticket, other;
    atomic {
        segments[0].tickets[SEND] = 1;
        segments[0].tickets[RECEIVE] = 1;
#if defined(TWO_SENDERS)
        run sender(0, 1); run sender(1, 1); run receiver(2, 2, false); running = 3
#elif defined(TWO_RECEIVERS)
        run sender(0, 2); run receiver(1, 1, false); run receiver(2, 1, false); running = 3
#elif defined(CLOSE)
        run sender(0, 2); run receiver(1, 2, false); run closer(); running = 2
#elif defined(EARLY_RELEASE)
        run sender(0, 1); run receiver(1, 1, true); running = 2
#else
#error "no such scenario"
#endif
    }

    atomic {
        timeout;
        check(stuck, running == 0);
        destroy();
        check(lost_or_doubled, sent == received);
        check(leak, allocated == retired)
    }
}
