#include "sched/signal_stack.h"

#include <signal.h>

enum { SIGNAL_STACK_SIZE = 64 << 10 }; /* holds the largest signal frame, and the program's own crash handler */

static bool has_signal_stack(const Host *host)
{
    stack_t present;
    return host->signal_stack || (sigaltstack(NULL, &present) == 0 && !(present.ss_flags & SS_DISABLE));
}

void *cml_signal_stack_new(void)
{
    return cml_stacks_map_one(SIGNAL_STACK_SIZE);
}

void cml_signal_stack_free(void *stack)
{
    if (stack)
        cml_stacks_unmap_one(stack, SIGNAL_STACK_SIZE);
}

void cml_signal_stack_adopt(Host *host, void *stack)
{
    if (!stack || has_signal_stack(host)) {
        cml_signal_stack_free(stack);
        return;
    }
    host->signal_stack = stack;
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = SIGNAL_STACK_SIZE}, NULL);
}

bool cml_signal_stack_ensure(Host *host)
{
    if (has_signal_stack(host))
        return true;
    cml_signal_stack_adopt(host, cml_signal_stack_new());
    return host->signal_stack != NULL;
}

void cml_signal_stack_remove(Host *host)
{
    stack_t present;
    if (host->signal_stack && sigaltstack(NULL, &present) == 0 && present.ss_sp == host->signal_stack)
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    cml_signal_stack_free(host->signal_stack);
    host->signal_stack = NULL;
}
