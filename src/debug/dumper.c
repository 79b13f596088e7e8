/* The handler only notes the signal and rings a bell. Every dumper wakes, and the first to take the note prints. */
#include "debug/dumper.h"

#include <stdio.h>
#include <stdlib.h>

#include "os/futex.h"
#include "os/threads.h"

static atomic_bool is_pending[LAST_SIGNAL + 1]; /* set before the bell rings */
static _Atomic uint32_t bell;

static void ring(void)
{
    atomic_fetch_add(&bell, 1);
    futex_wake_all(&bell);
}

static void note_signal(SignalListener *listener, int signal)
{
    (void)listener;
    atomic_store(&is_pending[signal], true);
    ring();
}

static void print_dump(void)
{
    char *text = cml_dump();
    (void)fprintf(stderr, "libcml: %s", text ? text : "no memory for a dump\n");
    free(text);
}

static void *serve(void *arg)
{
    Dumper *dumper = arg;
    cml_os_thread_name("cml-dumper");
    sigset_t own; /* the program may have blocked the signal on all of its threads */
    sigemptyset(&own);
    sigaddset(&own, dumper->signal);
    pthread_sigmask(SIG_UNBLOCK, &own, NULL);
    for (;;) {
        const uint32_t rung = atomic_load(&bell);
        if (atomic_exchange(&is_pending[dumper->signal], false))
            print_dump();
        if (atomic_load(&dumper->is_stopping))
            return NULL;
        futex_wait(&bell, rung, CML_FOREVER);
    }
}

int cml_dumper_start(Dumper *dumper, int signal)
{
    *dumper = (Dumper){.signal = signal};
    if (signal == 0)
        return CML_OK;
    if (!can_catch(signal))
        return -EINVAL;
    dumper->listener = (SignalListener){.wanted = signal_bit(signal), .hear = note_signal};
    CML_TRY(cml_signal_listen(&dumper->listener));
    /* The dumper counts as unable to wake any thread, so the program's handlers must not run on it. */
    const int status = cml_os_thread_start_deaf(&dumper->thread, serve, dumper);
    if (status != CML_OK)
        cml_signal_unlisten(&dumper->listener);
    return status;
}

void cml_dumper_stop(Dumper *dumper)
{
    if (dumper->signal == 0)
        return;
    cml_signal_unlisten(&dumper->listener);
    atomic_store(&dumper->is_stopping, true);
    ring();
    pthread_join(dumper->thread, NULL);
}
