/* Datagrams, each with the address of its peer. */
#include "io/address.h"
#include "os/syscalls.h"
#include "reactor/pause.h"

/* No notice tells an unconnected Unix socket that its peer has room again, so the sender pauses and tries again. Each
 * pause is a quarter of the time for which the peer has been full, within these bounds. */
#define SHORTEST_PAUSE CML_US(50) /* keeps up with a receiver that is only a little slower */
#define LONGEST_PAUSE CML_MS(10)  /* makes a long wait cost next to no processor time */

static ssize_t receive_datagram(cml_io *io, const cml_event *event)
{
    cml_datagram *datagram = event->data_;
    cml_address peer = {0};
    struct msghdr message = {
        .msg_name = peer.storage,
        .msg_namelen = sizeof peer.storage,
        .msg_iov = &(struct iovec){datagram->data, datagram->size},
        .msg_iovlen = 1,
    };
    const ssize_t result = or_errno(recvmsg(io->fd, &message, MSG_DONTWAIT));
    CML_TRY(result);
    peer.size = message.msg_namelen;
    datagram->peer = peer;
    datagram->truncated = message.msg_flags & MSG_TRUNC;
    return result;
}

static bool is_to_unix_peer(const cml_datagram *datagram)
{
    return address_family(&datagram->peer) == AF_UNIX;
}

static ssize_t send_datagram(cml_io *io, const cml_event *event)
{
    const cml_datagram *datagram = event->data_;
    const cml_address *peer = &datagram->peer;
    if (peer->size > sizeof peer->storage)
        return -EINVAL;
    const ssize_t result = or_errno(sendto(io->fd, datagram->data, datagram->size, MSG_DONTWAIT | MSG_NOSIGNAL,
                                           peer->size > 0 ? &address_view(peer)->any : NULL, peer->size));
    if (!is_to_unix_peer(datagram))
        return result;
    if (result != -EAGAIN)
        store_relaxed(&io->full_since, 0);
    else if (load_relaxed(&io->full_since) == 0)
        store_relaxed(&io->full_since, run_now());
    return result == -EAGAIN ? NOT_READY : result;
}

static bool peek_sending(Host *host, const cml_event *event)
{
    return is_to_unix_peer(event->data_) || cml_operation_peek(host, event);
}

static bool enrol_sending(Host *host, Offer *offer)
{
    if (!is_to_unix_peer(offer->data))
        return cml_pause_enrol(host, offer, 0);
    const cml_time now = run_now();
    const cml_time since = load_relaxed(&((const cml_io *)offer->object)->full_since);
    const cml_time pause = since != 0 ? (now - since) / 4 : 0;
    return cml_pause_enrol(host, offer, now + MIN_OF(MAX_OF(pause, SHORTEST_PAUSE), LONGEST_PAUSE));
}

static const Operation receiving = {
    OPERATION_SOURCE("for a datagram on", READING, cml_operation_finish, cml_operation_probe),
    .call = receive_datagram,
};
static const Operation sending = {
    {{peek_sending, cml_operation_attempt, enrol_sending, cml_pause_withdraw, "to send a datagram on",
      .finish = cml_operation_finish},
     WRITING},
    .call = send_datagram,
};

static cml_event on_datagram(const Operation *operation, cml_io *io, const cml_datagram *datagram)
{
    const bool is_valid = io && datagram && is_valid_buffer(datagram->data, datagram->size);
    return is_valid ? source_event(&operation->gated.source, io, datagram, 0) : invalid_event();
}

cml_event cml_on_recv_from(cml_io *io, cml_datagram *datagram)
{
    return on_datagram(&receiving, io, datagram);
}

cml_event cml_on_send_to(cml_io *io, const cml_datagram *datagram)
{
    return on_datagram(&sending, io, datagram);
}

ssize_t cml_recv_from(cml_io *io, cml_datagram *datagram)
{
    const cml_event event = cml_on_recv_from(io, datagram);
    return operation_sync(&receiving, &event);
}

ssize_t cml_send_to(cml_io *io, const cml_datagram *datagram)
{
    const cml_event event = cml_on_send_to(io, datagram);
    return datagram && is_to_unix_peer(datagram) ? cml_sync(event) : operation_sync(&sending, &event);
}
