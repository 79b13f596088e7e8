/* The listener only notes the signal and rings a bell. Of the dumpers that wake, one takes the note and prints. */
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
    sigset_t others; /* the program's handlers have no business on a thread that counts as unable to wake anybody */
    sigfillset(&others);
    sigdelset(&others, dumper->signal);
    pthread_sigmask(SIG_SETMASK, &others, NULL);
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
    const int error = pthread_create(&dumper->thread, NULL, serve, dumper);
    if (error != 0)
        cml_signal_unlisten(&dumper->listener);
    return -error;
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
