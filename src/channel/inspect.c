/* What any channel can be asked: its length, its capacity, its drop function, and whether it is closed. */
#include "channel/channel.h"

Discard cml_channel_discard(const Object *object)
{
    const Channel *channel = (const Channel *)object;
    return (Discard){channel->drop, channel->size};
}

static ChannelState inspect(Channel *channel)
{
    return channel_kind(channel)->inspect(this_host(), channel);
}

size_t cml_chan_length_raw(void *ch)
{
    return ch ? inspect(ch).length : 0;
}

size_t cml_chan_capacity_raw(void *ch)
{
    return ch ? inspect(ch).capacity : 0;
}

bool cml_chan_is_closed_raw(void *ch)
{
    const bool is_closed = !ch || inspect(ch).is_closed;
    if (ch && is_closed)
        race_acquire(ch);
    return is_closed;
}
