#include "reactor/address_close.h"

#include "base/compiler.h"
#include "os/clock.h"
#include "os/fork.h"
#include "os/syscalls.h"

/* A child loads its program within this time even on a crowded machine. */
#define LONGEST_LOADING CML_MS(500)

/* No other memory depends on these counters. */
static _Atomic unsigned launches;      /* the children that are being started */
static _Atomic cml_time loading_until; /* of the child whose start returned last */
static _Atomic cml_time held_until;    /* of the address that was closed last while a child could have a copy */

IN_FORKED_CHILD(forget_launches)
{
    atomic_store(&launches, 0);
}

void cml_note_launch(bool begins)
{
    if (begins) {
        atomic_fetch_add(&launches, 1);
    } else {
        atomic_store(&loading_until, clock_now() + LONGEST_LOADING);
        atomic_fetch_sub(&launches, 1);
    }
}

/* A shutdown stops a TCP listener in every process that has a copy. Other sockets have no such call. */
void cml_address_close(int fd, bool is_private_listener)
{
    const bool is_free = is_private_listener && shutdown(fd, SHUT_RDWR) == 0;
    close_fd(fd);
    if (!is_free && (atomic_load(&launches) > 0 || clock_now() < atomic_load(&loading_until)))
        atomic_store(&held_until, clock_now() + LONGEST_LOADING);
}

cml_time cml_addresses_held_until(void)
{
    return atomic_load(&held_until);
}
