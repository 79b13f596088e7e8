/* The bias of a ticket counter: inheriting it while others already use the counter, and settling it.
 *
 * Mirrors channel/unbounded/tickets.[ch]. Waiting for the holder and the heavy fence have no effect under sequential consistency;
 * relacy/tickets.hpp has them.
 *
 * No ticket is given twice and none is skipped. A position is beyond every ticket whose taker had returned.
 *
 *     holds THREE_TAKERS
 *     catches THREE_TAKERS HOLDER_ALWAYS_KEEPS: doubled
 *     catches THREE_TAKERS HOLDER_NEVER_KEEPS: skipped
 *     catches THREE_TAKERS LAST_PROPOSAL_STANDS: doubled
 */

#include "common.pml"

#define BIASED 128
#define UNSETTLED NONE
#define HOLDER 0

errors doubled, skipped, position_too_low;

byte next, own, owner = NONE, settled = UNSETTLED;
byte given; /* a set of tickets */

inline inherit()
{
    owner = self;
    if
    :: atomic { next == 0 -> next = BIASED }
    :: next != 0 -> owner = NONE
    fi
}

inline settle()
{
    owner = NONE;
    count = own;
#ifdef FAULT_LAST_PROPOSAL_STANDS
    settled = count;
#else
    settled = (settled == UNSETTLED -> count : settled);
#endif
    count = settled;
    atomic { next = (next >= BIASED -> count : next); count = 0 }
}

inline confirm()
{
    settle();
#if defined(FAULT_HOLDER_ALWAYS_KEEPS)
    kept = true
#elif !defined(FAULT_HOLDER_NEVER_KEEPS)
    kept = ticket < settled
#endif
}

inline take()
{
    kept = false;
    if
    :: owner == self ->
        ticket = own;
        own = ticket + 1;
        kept = owner == self;
        when(!kept, confirm())
    :: else
    fi;
    do
    :: atomic { !kept -> ticket = next; next++; kept = ticket < BIASED }
       when(!kept, settle())
    :: else -> break
    od;
    atomic { check(doubled, !HAS(given, ticket)); given = given | BIT(ticket); ticket = 0 }
}

inline position()
{
    before = given;
    if
    :: owner == self -> ticket = own
    :: else -> ticket = next
    fi;
    when(ticket >= BIASED, settle(); ticket = next);
    atomic { check(position_too_low, ticket < BIASED && before < BIT(ticket)); before = 0; ticket = 0 }
}

proctype taker(byte self)
{
    byte ticket, count, before;
    bool kept;
    if
    :: self == HOLDER -> inherit(); take(); position(); take()
    :: self == 1 -> take()
    :: self == 2 -> position(); take()
    fi
}

init
{
    atomic { run taker(0); run taker(1); run taker(2) }
    atomic { timeout; check(skipped, given == BIT(4) - 1 && (next >= BIASED -> own : next) == 4) }
}
