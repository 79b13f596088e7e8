/* Failure: a thread ends where it stands, and each of its scopes cleans up on the way out. The frames stay in place
 * until the last scope is done, since members of its groups may point into them. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/exceptions.h"
#include "sched/scheduler.h"
#include "wait/scope.h"

enum { LONGEST_MESSAGE = 1024 };

void cml_unwind(Thread *self)
{
    (void)exceptions_take(this_host()->exceptions); /* their handlers never end */
    self->wait.failed = true;
    self->wait.strand.guard = NULL;
    /* The outermost scope of a thread or a branch does not return. */
    for (;;) {
        Scope *scope = self->wait.strand.scope;
        scope_pop(self, scope);
        if (scope->unwind)
            scope->unwind(scope);
    }
}

void cml_fail(const char *format, ...)
{
    char words[LONGEST_MESSAGE] = "";
    va_list arguments;
    va_start(arguments, format);
    if (format)
        (void)vsnprintf(words, sizeof words, format, arguments);
    va_end(arguments);

    Thread *self = this_thread();
    if (!self->scheduler) {
        (void)fprintf(stderr, "libcml: an outside thread failed: %s\n", words);
        abort();
    }
    self->scheduler->hooks->on_failure(self, words);
    cml_unwind(self);
}
