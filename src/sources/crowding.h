/* OS threads that do little else than use the same end of a channel pass its cache line back and forth, and together
 * get less done than one would alone. An outside thread that notices this steps aside for a moment. Workers gather
 * their threads in one place instead; see scheduler/steal.c. */
#ifndef SOURCES_CROWDING_H
#define SOURCES_CROWDING_H

#include "scheduler/host.h"

/* The caller is about to use an end that `rival` used last. It holds no lock and no ticket. */
void cml_note_crowding(Host *host, Host *rival);

#endif
