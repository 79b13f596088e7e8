/* Delivering the output of a stream that has been closed or released.
 *
 * An open stream is a call in progress on its descriptor, so the system's descriptor stays open until the stream's
 * output has been delivered. The delivery begins at the descriptor's close or at the stream's last release, whichever
 * comes first, and falls to the caller that takes the stream off the descriptor's list. Closing a stream only closes
 * its descriptor, so the order in which a custodian reaches the two does not matter.
 *
 * A descriptor has one delivery at a time. Later ones queue, and whoever ends a delivery goes on with the next. */
#include "io/delivery.h"

#include <stdio.h>

#include "io/stream_output.h"
#include "os/clock.h"
#include "os/fd_facts.h"
#include "os/socket_queues.h"
#include "reactor/socket_close.h"
#include "thread/blocking.h"

enum {
    DROP_SIZE = 2048, /* of the input that a delivery drops at a time; small enough for any thread's stack */
    MOST_DROPS = 128, /* in a step, so that a flood of input cannot hold the worker */
};

/* A reader that is merely busy gets this long to make room, so that few pipes change their size. */
#define WAIT_BEFORE_ENLARGING CML_SECONDS(1)

static cml_stream *stream_of(Linger *delivery)
{
    return CONTAINER_OF(delivery, cml_stream, delivery);
}

/* Frees the stream if the caller is its last holder. */
static void let_go(cml_stream *stream)
{
    race_release(&stream->holders);
    if (atomic_fetch_sub(&stream->holders, 1) > 1)
        return;
    race_acquire(&stream->holders);
    release_transport_state(&stream->transport, stream->state);
    cml_release(stream->io);
    bytes_clear(&stream->halves[READING].bytes);
    bytes_clear(&stream->halves[WRITING].bytes);
    cml_search_drop(&stream->searches, SIZE_MAX);
    pthread_mutex_destroy(&stream->mutex);
    memory_free(stream);
}

/* Whether nobody but the stream will use the system's descriptor again. */
static bool is_last_user(const cml_stream *stream)
{
    const cml_io *io = stream->io;
    return atomic_load(&io->streams.is_abandoned) || (load_acquire(&io->object.references) == 1 && !io_is_closed(io));
}

/* The peer may be unable to read until it has finished writing. */
static void drop_input(cml_stream *stream)
{
    char bytes[DROP_SIZE];
    for (int i = 0; i < MOST_DROPS && cml_stream_pull(stream, &stream->halves[WRITING], bytes, sizeof bytes) > 0; i++) {
    }
}

/* The mark lets the calling thread's transfers bypass the closed descriptor, and the writes that wait behind. */
static int flush_as_deliverer(void *arg)
{
    cml_stream *stream = arg;
    cml_io *io = stream->io;
    stream->halves[WRITING].surplus = 0;
    stream->halves[WRITING].mode = STEP_IN_CHOICE; /* a delivery waits at no gate */
    stream->is_delivered = true;
    store_relaxed(&io->streams.deliverer, this_thread());
    const int status = cml_stream_flush_step(stream);
    if (status == CML_WANT_WRITE && io->traits.is_socket && !io->traits.is_standard && is_last_user(stream))
        drop_input(stream);
    store_relaxed(&io->streams.deliverer, NULL);
    return status;
}

static bool has_writer(cml_stream *stream)
{
    Locker *locker = &this_host()->locker;
    lock(locker, &stream->lock, RANK_LEAF);
    race_acquire(&stream->lock);
    const bool is_writing = stream->is_writing;
    unlock(locker, &stream->lock, RANK_LEAF);
    return is_writing;
}

/* Where no OS thread can be made, holding the worker is better than losing the output. */
static int flush_without_blocking(cml_stream *stream)
{
    const Access access = stream->io->traits.access;
    if (access == ACCESS_DIRECT || (access == ACCESS_FILE && may_hold_worker(this_host())))
        return flush_as_deliverer(stream);
    const int status = cml_blocking_aside(SHIELD_ABSOLUTE, flush_as_deliverer, stream);
    return status == -EAGAIN || status == -ENOMEM ? flush_as_deliverer(stream) : status;
}

/* Only TCP can tell the reader that output was given up. Elsewhere the kernel is asked to keep the rest. */
static int flush_or_enlarge(cml_stream *stream)
{
    const cml_io *io = stream->io;
    const int status = flush_without_blocking(stream);
    const bool is_overdue = status == CML_WANT_WRITE && stream->delivery.spent >= WAIT_BEFORE_ENLARGING;
    return is_overdue && !io->traits.is_tcp && cml_fd_enlarge_buffer(io->own_fd, 2 * BYTES_CAPACITY)
               ? flush_without_blocking(stream)
               : status;
}

/* A socket's peer may be hostile, but a pipe or device that still takes output, such as a serial line, is just slow. */
static void note_progress(cml_stream *stream)
{
    Linger *delivery = &stream->delivery;
    if (!stream->io->traits.is_socket)
        delivery->limit = MAX_OF(delivery->limit, delivery->spent + LONGEST_LINGER);
}

static int deliver_some(Linger *delivery)
{
    cml_stream *stream = stream_of(delivery);
    const cml_io *io = stream->io;
    if (atomic_load(&stream->is_aborted))
        return -ECONNABORTED;
    if (has_writer(stream))
        return CML_AGAIN;
    const size_t length = bytes_length(&stream->halves[WRITING].bytes);
    if (length == 0 && !stream->has_unflushed && !writes_to_stdio(stream))
        return CML_OK;
    if (atomic_load(&io->streams.history) & SOCKET_LOST_OUTPUT)
        return -ECONNABORTED;
    const int status = flush_or_enlarge(stream);
    if (bytes_length(&stream->halves[WRITING].bytes) < length)
        note_progress(stream);
    return is_stuck(status) ? CML_AGAIN : status;
}

/* Output that a delivery leaves in stdio's buffer still goes out at the next flush, or at exit. */
static bool is_kept_by_stdio(const cml_stream *stream)
{
    return writes_to_stdio(stream) && bytes_length(&stream->halves[WRITING].bytes) == 0;
}

/* Prints a line if output is lost, and neither the program nor the reader would know otherwise. */
static void report_loss(const cml_stream *stream, int outcome)
{
    const Traits *traits = &stream->io->traits;
    const bool is_silent =
        traits->access == ACCESS_FILE
            ? outcome != CML_OK && outcome != -ECONNABORTED && outcome != stream->known_error
            : !traits->is_tcp && (outcome == -ETIMEDOUT || outcome == -ENOBUFS) && !is_kept_by_stdio(stream);
    if (is_silent)
        (void)fprintf(stderr, "libcml: the last output of a stream on descriptor %d is lost: %s\n", stream->io->fd,
                      cml_strerror(outcome));
}

/* Returns false if the stream has joined the queue, and is no longer the caller's to deliver. */
static bool take_turn(cml_stream *stream)
{
    StreamPart *part = &stream->io->streams;
    Locker *locker = &this_host()->locker;
    lock(locker, &part->lock, RANK_LEAF);
    race_acquire(&part->lock);
    const bool is_free = !part->is_busy;
    part->is_busy = true;
    if (!is_free) {
        stream->queued_at = clock_now();
        list_append(&part->queue, &stream->link);
    }
    race_release(&part->lock);
    unlock(locker, &part->lock, RANK_LEAF);
    return is_free;
}

/* Returns the stream that has the turn now, or NULL. */
static cml_stream *pass_turn(StreamPart *part)
{
    Locker *locker = &this_host()->locker;
    lock(locker, &part->lock, RANK_LEAF);
    race_acquire(&part->lock);
    cml_stream *next = list_is_empty(&part->queue) ? NULL : CONTAINER_OF(list_pop(&part->queue), cml_stream, link);
    part->is_busy = next != NULL;
    race_release(&part->lock);
    unlock(locker, &part->lock, RANK_LEAF);
    return next;
}

/* Returns the next stream for the caller to deliver, or NULL.
 *
 * Output that was given up leaves a gap, so nothing may follow it. After an error the descriptor stays
 * open for its other users, who may still want its input. */
static cml_stream *end_delivery(cml_stream *stream, int outcome)
{
    cml_io *io = stream->io;
    const bool is_given_up = outcome == -ETIMEDOUT || outcome == -ENOBUFS || outcome == -ECONNABORTED;
    const bool is_lost = is_given_up || (outcome != CML_OK && outcome != -EPIPE && is_last_user(stream));
    if (is_lost && io->traits.access != ACCESS_FILE)
        atomic_fetch_or(&io->streams.history, SOCKET_LOST_OUTPUT);
    if (is_given_up)
        cml_close(io);
    if (is_last_user(stream))
        store_relaxed(&io->streams.lingered, stream->delivery.spent);
    cml_stream *next = pass_turn(&io->streams);
    race_release(&io->streams.ended);
    atomic_fetch_add(&io->streams.ended, 1);
    if (!streams_are_delivering(&io->streams)) {
        if ((atomic_load(&io->streams.history) & (SOCKET_END_IS_DUE | SOCKET_LOST_OUTPUT)) == SOCKET_END_IS_DUE)
            (void)shutdown(io->fd, SHUT_WR);
        cml_gate_open(&io->readiness->gates[WRITING]);
    }
    io_leave(io);
    let_go(stream);
    return next;
}

/* Has the delivery go on in the background, and returns CML_AGAIN; or else returns its outcome. */
static int linger_over(cml_stream *stream, Closer closer)
{
    Linger *delivery = &stream->delivery;
    const bool is_file = stream->io->traits.access == ACCESS_FILE;
    /* The user may have stopped the terminal's output, and can start it again. */
    if (is_file || cml_fd_is_controlling_terminal(stream->io->fd))
        delivery->limit = CML_FOREVER;
    const int status = is_file || closer == CLOSER_DETACHES ? CML_NO_RUN : cml_linger_in_background(delivery, true);
    if (status != -ENOBUFS)
        return status == CML_OK ? CML_AGAIN : cml_linger_here(delivery);
    delivery->spent = WAIT_BEFORE_ENLARGING;
    const int outcome = deliver_some(delivery);
    delivery->spent = 0;
    return outcome == CML_AGAIN ? -ENOBUFS : outcome;
}

/* For a stream that has the turn. Returns the outcome, or CML_AGAIN if the delivery has gone to the background. */
static int begin_delivery(cml_stream *stream, Closer closer)
{
    const int status = deliver_some(&stream->delivery);
    return status == CML_AGAIN ? linger_over(stream, closer) : status;
}

/* Ends a delivery, and then as many of those in the queue as need not linger. */
static void end_and_go_on(cml_stream *stream, int outcome)
{
    while (outcome != CML_AGAIN && (stream = end_delivery(stream, outcome))) {
        if (stream->io->traits.is_socket) /* a socket's 5 s count from the close */
            stream->delivery.spent = clock_now() - stream->queued_at;
        outcome = begin_delivery(stream, CLOSER_GETS_NO_STATUS);
        if (outcome != CML_AGAIN)
            report_loss(stream, outcome);
    }
}

static void end_in_background(Linger *delivery, int outcome)
{
    report_loss(stream_of(delivery), outcome);
    end_and_go_on(stream_of(delivery), outcome);
}

/* Returns the error, if the output is already known to be lost. */
static int deliver(cml_stream *stream, Closer closer)
{
    stream->delivery = (Linger){.step = deliver_some, .finish = end_in_background, .limit = LONGEST_LINGER};
    const bool has_turn = stream->io->traits.access == ACCESS_FILE || take_turn(stream);
    const int status = has_turn ? begin_delivery(stream, closer) : CML_AGAIN;
    if (status == CML_AGAIN)
        return CML_OK;
    if (closer == CLOSER_GETS_NO_STATUS)
        report_loss(stream, status);
    const bool is_aborted = atomic_load(&stream->is_aborted);
    end_and_go_on(stream, status);
    return is_aborted ? CML_OK : status;
}

static cml_stream *take_member(StreamPart *part)
{
    Locker *locker = &this_host()->locker;
    lock(locker, &part->lock, RANK_LEAF);
    race_acquire(&part->lock);
    List *link = part->members.next && !list_is_empty(&part->members) ? list_pop(&part->members) : NULL;
    cml_stream *stream = link ? CONTAINER_OF(link, cml_stream, link) : NULL;
    if (stream)
        atomic_fetch_add(&part->begun, 1);
    unlock(locker, &part->lock, RANK_LEAF);
    return stream;
}

typedef struct {
    Linger linger;
    const StreamPart *part;
} Detaching;

static int check_deliveries(Linger *linger)
{
    return streams_are_delivering(CONTAINER_OF(linger, Detaching, linger)->part) ? CML_AGAIN : CML_OK;
}

/* The caller of cml_io_detach gets the system's descriptor only once nothing more will be written to it. If output is
 * lost, the descriptor is closed after all. */
static int end_all(cml_io *io, Closer closer)
{
    Detaching detaching = {{.step = check_deliveries, .limit = CML_FOREVER}, &io->streams};
    atomic_store(&io->streams.is_abandoned, !io->keeps_fd);
    if (io->keeps_fd && check_deliveries(&detaching.linger) == CML_AGAIN)
        (void)cml_linger_here(&detaching.linger);
    race_acquire(&io->streams.ended);
    int first_error = CML_OK;
    for (cml_stream *stream = NULL; (stream = take_member(&io->streams));) {
        const int status = deliver(stream, closer);
        if (first_error == CML_OK)
            first_error = status;
    }
    if (first_error != CML_OK)
        io->keeps_fd = false;
    return first_error;
}

/* Puts the stream on its descriptor's list, or takes it off, unless the descriptor is closed. Returns false if it is:
 * the list is then the closer's. */
static bool set_membership(cml_stream *stream, bool is_member)
{
    StreamPart *part = &stream->io->streams;
    Locker *locker = &this_host()->locker;
    lock(locker, &part->lock, RANK_LEAF);
    const bool is_open = !io_is_closed(stream->io);
    if (!part->members.next) {
        list_init(&part->members);
        list_init(&part->queue);
    }
    if (is_open && is_member) {
        list_append(&part->members, &stream->link);
    } else if (is_open) {
        list_remove(&stream->link);
        atomic_fetch_add(&part->begun, 1);
    }
    race_release(&part->lock);
    unlock(locker, &part->lock, RANK_LEAF);
    return is_open;
}

void cml_delivery_attach(cml_stream *stream)
{
    cml_io *io = stream->io;
    atomic_init(&stream->holders, 1);
    atomic_store(&io->streams.end_all, end_all);
    if (!io_enter(io))
        return;
    if (has_transport(stream))
        atomic_fetch_or(&io->streams.history, SOCKET_STREAM_WROTE | SOCKET_HAD_TRANSPORT);
    atomic_store(&stream->holders, 2);
    if (set_membership(stream, true))
        return;
    atomic_store(&stream->holders, 1);
    io_leave(io);
}

void cml_delivery_release(cml_stream *stream)
{
    if (set_membership(stream, false))
        (void)deliver(stream, CLOSER_GETS_NO_STATUS);
    let_go(stream); /* NOLINT(clang-analyzer-unix.Malloc): the delivery was only one of two holders */
}
