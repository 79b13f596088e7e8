#include "sched/overflow.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "os/faults.h"

static bool is_in_guard(const Thread *thread, uintptr_t address)
{
    if (!thread || !thread->wait.strand.stack)
        return false;
    const uintptr_t bottom = (uintptr_t)stack_bottom(thread->stacks, thread->wait.strand.stack);
    return bottom - 1 - address < thread->stacks->guard_size;
}

static _Noreturn void report_overflow(const Thread *thread)
{
    char label[THREAD_LABEL_SIZE];
    char line[2 * THREAD_LABEL_SIZE];
    cml_thread_label(thread, label);
    char *end = stpcpy(stpcpy(line, "libcml: stack overflow in "), label);
    end = stpcpy(end, thread->scheduler ? "; raise stack_size in cml_spawn_options or cml_options\n"
                                        : "; its branches have 256 KiB: to raise stack_size, choose inside a run\n");
    (void)!write(STDERR_FILENO, line, (size_t)(end - line));
    abort();
}

static void inspect_fault(uintptr_t address)
{
    const Host *host = host_if_any();
    if (host && is_in_guard(host->current, address))
        report_overflow(host->current);
}

void cml_overflow_install(void)
{
    cml_faults_inspect(inspect_fault);
}
