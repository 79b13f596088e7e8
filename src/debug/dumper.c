/* The handler only notes the signal and rings a bell. Of the dumpers that hear it, one takes the note and prints. */
#include "debug/dumper.h"

#include <stdio.h>
#include <stdlib.h>

#include "os/fork.h"
#include "os/futex.h"
#include "os/signals.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* covers `dumpers` and `former` */
static struct {
    unsigned dumpers;
    struct sigaction former;
    atomic_bool is_pending;
} catches[LAST_SIGNAL + 1];
static _Atomic uint32_t bell;

IN_FORKED_CHILD(forget_dumpers)
{
    pthread_mutex_init(&mutex, NULL);
    for (int signal = 1; signal <= LAST_SIGNAL; signal++) {
        if (catches[signal].dumpers > 0)
            sigaction(signal, &catches[signal].former, NULL);
        catches[signal].dumpers = 0;
    }
}

static void ring(void)
{
    atomic_fetch_add(&bell, 1);
    futex_wake_all(&bell);
}

static void handle(int signal)
{
    const int saved = errno;
    atomic_store(&catches[signal].is_pending, true);
    ring();
    errno = saved;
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
    sigset_t others; /* the program's handlers have no business on a thread that counts as unable to wake anybody */
    sigfillset(&others);
    sigdelset(&others, dumper->signal);
    pthread_sigmask(SIG_SETMASK, &others, NULL);
    for (;;) {
        const uint32_t rung = atomic_load(&bell);
        if (atomic_exchange(&catches[dumper->signal].is_pending, false))
            print_dump();
        if (atomic_load(&dumper->is_stopping))
            return NULL;
        futex_wait(&bell, rung, CML_FOREVER);
    }
}

static int catch_signal(int signal)
{
    const struct sigaction action = {.sa_handler = handle, .sa_flags = SA_RESTART | SA_ONSTACK};
    pthread_mutex_lock(&mutex);
    const bool is_caught = catches[signal].dumpers > 0 || sigaction(signal, &action, &catches[signal].former) == 0;
    catches[signal].dumpers += is_caught;
    pthread_mutex_unlock(&mutex);
    return is_caught ? CML_OK : -EINVAL;
}

static void release_signal(int signal)
{
    pthread_mutex_lock(&mutex);
    if (--catches[signal].dumpers == 0)
        sigaction(signal, &catches[signal].former, NULL);
    pthread_mutex_unlock(&mutex);
}

int cml_dumper_start(Dumper *dumper, int signal)
{
    *dumper = (Dumper){.signal = signal};
    if (signal == 0)
        return CML_OK;
    CML_TRY(can_catch(signal) ? catch_signal(signal) : -EINVAL);
    const int error = pthread_create(&dumper->thread, NULL, serve, dumper);
    if (error != 0)
        release_signal(signal);
    return -error;
}

void cml_dumper_stop(Dumper *dumper)
{
    if (dumper->signal == 0)
        return;
    release_signal(dumper->signal);
    atomic_store(&dumper->is_stopping, true);
    ring();
    pthread_join(dumper->thread, NULL);
}
