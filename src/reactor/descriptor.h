/* The state and the life of a descriptor.
 *
 * Numbers are reused, so a system call on a number lies between io_enter and io_leave, and the real close comes when
 * the last such call has left. */
#ifndef REACTOR_DESCRIPTOR_H
#define REACTOR_DESCRIPTOR_H

#include "reactor/reactor.h"
#include "reactor/stream_part.h"

/* How calls are kept from blocking a worker. */
typedef enum {
    ACCESS_DIRECT, /* the calls return EAGAIN */
    ACCESS_PROBED, /* the calls would block, so poll decides, and the pool makes one at a time after the commit */
    ACCESS_FILE,   /* always ready; the calls are made after the commit, on the pool unless the run has spares */
} Access;

/* What calls need to know of the thing behind a descriptor. */
typedef struct {
    Access access;
    bool is_socket;
    bool is_tcp;
    bool is_pipe;
    bool has_messages;  /* a socket on which each write is one datagram or packet */
    bool holds_address; /* a socket whose address the program may bind again right after the close */
    bool is_blocking;   /* O_NONBLOCK is not set */
    bool is_adopted;    /* the descriptor came from outside, so others may keep its description open */
    bool is_standard;   /* a duplicate of 0, 1 or 2. The original stays open, so `is_tcp` is false. */
    bool lends_flag;    /* a blocking device, which has O_NONBLOCK just during each call */
} Traits;

enum { IO_CLOSED = 1, IO_ONE_CALL = 2 };

struct cml_io {
    Object object;
    Readiness *readiness; /* constant, as are the next four */
    int fd;
    int own_fd; /* what calls use: fd, or a non-blocking description of the same pipe or terminal */
    Traits traits;
    unsigned forks;                     /* cml_fork_count when the descriptor was made */
    bool keeps_fd;                      /* cml_io_detach made the close; the first closer sets this, inside a call */
    _Atomic uint32_t state;             /* IO_CLOSED, and the calls in progress */
    _Atomic uint8_t batons[DIRECTIONS]; /* for ACCESS_PROBED; see operation.c */
    _Atomic uint64_t reactor;           /* the serial of the latest reactor to register the descriptor; a hint */
    _Atomic cml_time pauses_until;      /* the end of a listener's latest pause, or 0 */
    _Atomic cml_time full_since;        /* when a Unix datagram found no room, if none has been sent since; else 0 */
    atomic_bool may_be_cached;          /* a file that can be asked for just what the page cache holds */
    _Atomic uintptr_t write_lock;       /* see io/write_lock.h */
    Gate write_lock_gate;
    StreamPart streams;
};

/* Returns a cml_io with no descriptor yet, to be released or given to cml_io_fill; or NULL without memory. */
cml_io *cml_io_new(void);
void cml_io_fill(cml_io *io, int fd, Traits traits);

/* Makes a cml_io that owns fd, and closes fd on failure. A negative fd is a status, which the call returns. */
int cml_io_wrap(cml_io **out, int fd, Traits traits);

/* As cml_io_wrap, for two descriptors. */
int cml_io_wrap_pair(cml_io **first, cml_io **second, const int fds[static 2], Traits traits);

/* Registers the descriptor with the reactor of the caller's run, unless that has been done. The caller must be inside a
 * call. Returns a status. */
int cml_io_register(const Host *host, cml_io *io);

/* Like cml_close, but `closer` says who learns of an error. */
int cml_io_close(cml_io *io, Closer closer);

/* Closes the system's descriptor, once no call is in progress. Returns the error of a file's close, or CML_OK. */
int cml_io_close_now(cml_io *io);

INLINE bool io_is_closed(const cml_io *io)
{
    const bool is_closed = load_acquire(&io->state) & IO_CLOSED;
    if (is_closed)
        race_acquire(io);
    return is_closed;
}

INLINE bool io_is_registered(const Host *host, const cml_io *io)
{
    const Reactor *reactor = reactor_if_any(host);
    return reactor && reactor->serial == load_relaxed(&io->reactor);
}

/* Shuts one of the descriptor's gates as gate_shut does, once the caller's run is sure to hear when to open it again.
 * The caller must be inside a call. Returns a status. */
INLINE int io_shut_gate(const Host *host, cml_io *io, Gate *gate, uint64_t notices)
{
    CML_TRY(cml_io_register(host, io));
    gate_shut(gate, notices);
    return CML_OK;
}

/* Begins a call, or returns false if the descriptor is closed. */
INLINE bool io_enter(cml_io *io)
{
    for (uint32_t state = load_acquire(&io->state); likely(!(state & IO_CLOSED));)
        if (atomic_compare_exchange_weak(&io->state, &state, state + IO_ONE_CALL))
            return true;
    race_acquire(io);
    return false;
}

/* Ends a call. The last call on a closed descriptor returns the result of cml_io_close_now. */
INLINE int io_leave(cml_io *io)
{
    if (unlikely(atomic_fetch_sub(&io->state, IO_ONE_CALL) == (IO_ONE_CALL | IO_CLOSED)))
        return cml_io_close_now(io);
    return CML_OK;
}

#endif
