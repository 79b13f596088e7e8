/* OS threads that do little else than use one channel pass its cache lines back and forth, and together get less done
 * than one would alone. An outside thread that notices this holds back for a moment. Workers gather their threads on
 * one core instead; see sched/balance.c. The caller holds no lock and no ticket. */
#ifndef CHANNEL_CROWDING_H
#define CHANNEL_CROWDING_H

#include "sched/host.h"

/* Notes that the caller is about to use an end that `rival` used last, and may pause the caller. */
void cml_note_crowding(Host *host, Host *rival);

/* Notes that an outside thread has caught up with the other end of a channel, and may pause the thread before it looks
 * at that end again. */
void cml_note_catching_up(Host *host, const void *channel, size_t capacity);

#endif
