/* OS threads that do little else than use one channel pass its cache lines back and forth, and together get less done
 * than one would alone. An outside thread that notices this holds back for a moment. Workers gather their threads in
 * one place instead; see sched/balance.c. The caller holds no lock and no ticket. */
#ifndef CHANNEL_CROWDING_H
#define CHANNEL_CROWDING_H

#include "sched/host.h"

/* The caller is about to use an end that `rival` used last. */
void cml_note_crowding(Host *host, Host *rival);

/* An outside thread has caught up with the other end of a channel, and is about to look at that again. */
void cml_note_catching_up(Host *host, const void *channel, size_t capacity);

#endif
