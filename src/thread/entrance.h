/* The way into a runtime from other OS threads.
 *
 * A runtime's handle is a serial number rather than an address, so a spawn that comes after the runtime has been freed
 * is refused like one that comes during the stop. A spawn that has been let in is a visitor, and the ending does not
 * begin until the visitors have left. */
#ifndef THREAD_ENTRANCE_H
#define THREAD_ENTRANCE_H

#include "thread/run_state.h"

/* Returns a new handle for a run whose main thread has started. */
cml_runtime *cml_entrance_open(Run *run);

/* Returns the run, which does not begin to end before cml_entrance_leave. Returns NULL if the entrance is closed. The
 * caller must not switch threads in between. */
Run *cml_entrance_visit(const cml_runtime *handle);
void cml_entrance_leave(Run *run);

/* Closes the entrance, waits for the visitors, and returns the run. Returns NULL if the handle is spent. Sets
 * *is_inside to whether the run waits for `caller`, which may be NULL; if not, the handle is then spent. */
Run *cml_entrance_close(const cml_runtime *handle, const Run *caller, bool *is_inside);

#endif
