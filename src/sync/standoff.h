/* Two cores that do little but take turns at a mutex spend their time passing its cache lines to and fro, and together
 * get less done than one core would alone. So an OS thread that often finds the mutex held keeps away for a moment, as
 * a trial. If the turns then come faster than before, it keeps away for longer. */
#ifndef SYNC_STANDOFF_H
#define SYNC_STANDOFF_H

#include "sched/host.h"

/* The caller has found a mutex held by another OS thread. `turns` counts that mutex's acquisitions. */
void cml_note_collision(Host *host, const _Atomic uint32_t *turns);

#endif
