/* Two cores that do little but share a mutex spend their time passing its cache lines to and fro, and together
 * get less done than one core would alone. So an OS thread that often finds the mutex held keeps away for a moment, as
 * a trial. If the lockings then come faster than before, the OS thread keeps away for longer. Where the lockings come
 * very fast, a worker parks its threads instead, and so those threads move to the worker that wakes them. */
#ifndef SYNC_STANDOFF_H
#define SYNC_STANDOFF_H

#include "sched/host.h"

/* Notes that the caller has found a mutex held by another OS thread. `lockings` is that mutex's counter. Returns true
 * if the caller should park rather than spin. */
bool cml_note_collision(Host *host, const _Atomic uint32_t *lockings);

#endif
