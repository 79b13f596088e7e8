/* What conditions need to know of mutexes. */
#ifndef SYNC_PERMITS_H
#define SYNC_PERMITS_H

#include <cml.h>

/* Whether the calling thread holds it. */
bool cml_mutex_is_held(const cml_mutex *mutex);

#endif
