/* The OS thread that answers a run's dump_signal. It is apart from the workers, which may all be stuck. */
#ifndef DEBUG_DUMPER_H
#define DEBUG_DUMPER_H

#include <pthread.h>

#include "base/compiler.h"

typedef struct {
    int signal; /* 0: there is no thread */
    pthread_t thread;
    atomic_bool is_stopping;
} Dumper;

/* Does nothing for signal 0. Gives 0 or -errno. */
int cml_dumper_start(Dumper *dumper, int signal);

/* The signal's former action returns when its last dumper stops. */
void cml_dumper_stop(Dumper *dumper);

#endif
