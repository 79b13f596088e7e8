/* The signals that a program may ask the library to catch. */
#ifndef OS_SIGNALS_H
#define OS_SIGNALS_H

#include <signal.h>

#include "base/compiler.h"

enum { LAST_SIGNAL = 64 };

/* A handler that returns from a fault meets it again. */
INLINE bool can_catch(int number)
{
    return number >= 1 && number <= LAST_SIGNAL && number != SIGKILL && number != SIGSTOP && number != SIGSEGV &&
           number != SIGBUS && number != SIGFPE && number != SIGILL;
}

#endif
