/* The lock that keeps the bytes of one cml_write_all or cml_writev_all together.
 *
 * Whether a write will be partial is known only afterwards, so the lock is taken before the first write. A branch must
 * not hold the lock while it is an offer, so there the lock and the first write are one event (E3). */
#ifndef IO_WRITE_LOCK_H
#define IO_WRITE_LOCK_H

#include "reactor/descriptor.h"

/* The lock's word is 0 or the address of the thread that holds it, with this bit set if others wait. */
enum { WRITE_LOCK_WANTED = 1 };

/* Never waits. The acquire pairs with the exchange in write_lock_release. */
INLINE bool write_lock_try(cml_io *io, const Thread *self)
{
    return atomic_compare_exchange_strong(&io->write_lock, &(uintptr_t){0}, (uintptr_t)self);
}

/* Releases the lock, and returns true if that has woken a waiter. */
INLINE bool write_lock_release(cml_io *io)
{
    const bool is_wanted = atomic_exchange(&io->write_lock, 0) & WRITE_LOCK_WANTED;
    if (unlikely(is_wanted))
        cml_gate_open(&io->write_lock_gate);
    return is_wanted;
}

/* Waits for the lock of the write's descriptor; in a guard, also makes that write. Returns the count of bytes
 * written, or a status. Whatever the result, *is_held says whether the caller has the lock. Needs a worker. */
ssize_t cml_write_lock_await(const cml_event *write, bool *is_held);

#endif
