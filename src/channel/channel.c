#include "channel/channel.h"

void *cml_chan_new_raw(size_t size, size_t capacity, void (*drop)(void *), const char *label)
{
    if (size > PTRDIFF_MAX / 2)
        return NULL;
    if (capacity == CML_BROADCAST)
        return drop ? NULL : cml_broadcast_new_raw(size, CML_UNBOUNDED, label);
    Host *host = this_host();
    Channel *channel = capacity == 0               ? cml_rendezvous_new(host)
                       : capacity == CML_UNBOUNDED ? cml_unbounded_new(host, size)
                                                   : cml_bounded_new(host, size, capacity);
    if (channel) {
        channel->object.label = label;
        channel->size = size;
        channel->drop = drop;
    }
    return channel;
}
