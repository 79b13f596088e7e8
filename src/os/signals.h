/* The registry of signal actions. Any number of listeners may share a signal: the library's handler is installed for
 * the first listener, and the former action returns after the last. SIGSEGV has no listeners; see faults.h. */
#ifndef OS_SIGNALS_H
#define OS_SIGNALS_H

#include <signal.h>

#include "base/compiler.h"

enum { LAST_SIGNAL = 64 };

/* The fields before `next` are constant while the listener is registered. */
typedef struct SignalListener {
    uint64_t wanted; /* a signal_bit for each signal */
    /* Runs in the signal handler, on any OS thread. The function may change errno. */
    void (*hear)(struct SignalListener *listener, int number);
    /* A witness hears a fatal signal without preventing the death, and never displaces the program's own action. */
    bool is_witness;
    struct SignalListener *_Atomic next; /* the registry's mutex covers writes; the handler reads without the mutex */
} SignalListener;

/* Faults cannot be caught, since a handler that returns from a fault meets the fault again. */
INLINE bool can_catch(int number)
{
    return number >= 1 && number <= LAST_SIGNAL && number != SIGKILL && number != SIGSTOP && number != SIGSEGV &&
           number != SIGBUS && number != SIGFPE && number != SIGILL;
}

INLINE uint64_t signal_bit(int number)
{
    return UINT64_C(1) << (number - 1);
}

/* Registers the listener. Returns 0, or -errno with nothing changed. A forked child inherits no listener. */
int cml_signal_listen(SignalListener *listener);

/* Removes the listener, if it is registered. No handler uses the listener after this call returns. */
void cml_signal_unlisten(SignalListener *listener);

#endif
