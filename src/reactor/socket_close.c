#include "reactor/socket_close.h"

#include "base/memory.h"
#include "os/socket_queues.h"
#include "os/syscalls.h"
#include "reactor/linger.h"

typedef struct {
    Linger linger;
    int fd;
    unsigned history;
    bool drops_input;
    bool awaits_acks; /* the output is safe only once the peer has it, rather than once it is sent */
} Closing;

/* Returns false where the input is most likely another reader's: on a standard stream's socket, and on a socket that
 * the program has given to a child, or has had the descriptor of and never written to. */
static bool may_drop_input(int fd, unsigned history)
{
    return fd > STDERR_FILENO && !(history & SOCKET_IS_WITH_CHILD) &&
           (history & (SOCKET_WAS_WRITTEN | SOCKET_STREAM_WROTE) || !(history & SOCKET_IS_EXPOSED));
}

/* Whether the socket's input is of no more use, since a stream has answered it and no other process has the socket. */
static bool is_input_spent(int fd, unsigned history)
{
    return may_drop_input(fd, history) && history & SOCKET_STREAM_WROTE &&
           (history & SOCKET_HAD_TRANSPORT || !(history & SOCKET_IS_EXPOSED));
}

/* Returns CML_AGAIN while a close could destroy output. Input that is not spent is dropped only once the output is
 * stuck, since the peer may be unable to read until it has finished writing. */
static int check_output(Linger *linger)
{
    Closing *closing = CONTAINER_OF(linger, Closing, linger);
    const int fd = closing->fd;
    const bool has_unsent = cml_tcp_has_unsent_output(fd);
    if (!closing->awaits_acks) /* a peer that has sent something unread may well send more */
        closing->awaits_acks = cml_tcp_has_unread_input(fd);
    closing->drops_input |= has_unsent && may_drop_input(fd, closing->history);
    /* After the end of the input nothing can cause a reset, and the kernel delivers the rest by itself. */
    if (closing->drops_input && !cml_socket_drop_input(fd))
        return CML_OK;
    const bool is_in_danger = has_unsent || (closing->awaits_acks && cml_tcp_has_unacknowledged_output(fd));
    return is_in_danger && !cml_tcp_is_doomed(fd) ? CML_AGAIN : CML_OK;
}

/* Even when the time is up there is no reset: the kernel goes on sending, and resets by itself if it must stop. */
static void close_and_free(Linger *linger, int outcome)
{
    (void)outcome;
    Closing *closing = CONTAINER_OF(linger, Closing, linger);
    close_fd(closing->fd);
    memory_free(closing);
}

/* Returns true if a background thread has taken the socket over. */
static bool protect_output(int fd, unsigned history, cml_time spent)
{
    Closing closing = {
        .linger = {.step = check_output, .finish = close_and_free, .spent = spent, .limit = LONGEST_LINGER},
        .fd = fd,
        .history = history,
        .drops_input = is_input_spent(fd, history) || (spent > 0 && may_drop_input(fd, history)),
        .awaits_acks = history & (SOCKET_HAD_TRANSPORT | SOCKET_HAS_SENT_END),
    };
    if (check_output(&closing.linger) == CML_OK)
        return false;
    if (!(history & SOCKET_IS_EXPOSED) || (history & SOCKET_HAD_TRANSPORT && closing.drops_input))
        (void)shutdown(fd, SHUT_WR); /* the peer need not wait for the end of the lingering */
    Closing *copy = memory_new(sizeof *copy, 0, 0);
    if (!copy)
        return false;
    *copy = closing;
    const int status = cml_linger_in_background(&copy->linger, false);
    if (status == CML_OK)
        return true;
    memory_free(copy);
    if (status == CML_NO_RUN)
        (void)cml_linger_here(&closing.linger);
    return false;
}

/* Spares the usual close all but one system call. The program may have written to an exposed socket by itself. */
static bool may_endanger_output(int fd, unsigned history)
{
    return history & SOCKET_STREAM_WROTE ||
           (history & (SOCKET_WAS_WRITTEN | SOCKET_IS_EXPOSED) && cml_tcp_has_unacknowledged_output(fd));
}

void cml_socket_close(int fd, bool is_tcp, unsigned history, cml_time spent)
{
    if (history & SOCKET_LOST_OUTPUT) {
        cml_tcp_doom(fd);
    } else if (!is_tcp) {
        if (is_input_spent(fd, history))
            (void)cml_socket_drop_input(fd); /* the peer has the output, but would find a reset after it */
    } else if (may_endanger_output(fd, history) && protect_output(fd, history, spent)) {
        return;
    }
    close_fd(fd);
}
