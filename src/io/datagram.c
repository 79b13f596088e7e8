/* Datagrams, each with the address of its peer. */
#include "io/address.h"
#include "os/syscalls.h"
#include "reactor/operation.h"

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

static ssize_t send_datagram(cml_io *io, const cml_event *event)
{
    const cml_datagram *datagram = event->data_;
    const cml_address *peer = &datagram->peer;
    if (peer->size > sizeof peer->storage)
        return -EINVAL;
    return or_errno(sendto(io->fd, datagram->data, datagram->size, MSG_DONTWAIT | MSG_NOSIGNAL,
                           peer->size > 0 ? &address_view(peer)->any : NULL, peer->size));
}

static const Operation receiving = {OPERATION_SOURCE("for a datagram on"), READING, .call = receive_datagram};
static const Operation sending = {OPERATION_SOURCE("to send a datagram on"), WRITING, .call = send_datagram};

static cml_event on_datagram(const Operation *operation, cml_io *io, const cml_datagram *datagram)
{
    const bool is_valid = io && datagram && is_valid_buffer(datagram->data, datagram->size);
    return is_valid ? source_event(&operation->source, io, datagram, 0) : invalid_event();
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
    return cml_sync(cml_on_recv_from(io, datagram));
}

ssize_t cml_send_to(cml_io *io, const cml_datagram *datagram)
{
    return cml_sync(cml_on_send_to(io, datagram));
}
