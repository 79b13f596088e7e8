/* The OS thread that answers a run's dump_signal. It is not a worker, since the workers may all be stuck. */
#ifndef DEBUG_DUMPER_H
#define DEBUG_DUMPER_H

#include <pthread.h>

#include "os/signals.h"

typedef struct {
    int signal; /* 0: there is no thread */
    SignalListener listener;
    pthread_t thread;
    atomic_bool is_stopping;
} Dumper;

/* Does nothing for signal 0. Returns 0 or -errno. */
int cml_dumper_start(Dumper *dumper, int signal);

/* Ends the OS thread, and stops listening to the signal. */
void cml_dumper_stop(Dumper *dumper);

#endif
