#ifndef LOCK_H
#define LOCK_H

#include <cml.h>

/* No thread of this server waits while it holds a mutex. So a lock is brief, and need not heed cancellation. */
static inline void lock(cml_mutex *mutex)
{
    const int status = cml_mutex_lock_shielded(mutex);
    if (status < 0)
        cml_fail("cannot lock: %s", cml_strerror(status));
}

#endif
