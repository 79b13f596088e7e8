#include "sched/overflow.h"

#include <signal.h>
#include <unistd.h>

#include "base/memory.h"
#include "os/fork.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* covers installing */
static struct sigaction earlier;
static bool ever_installed;

IN_FORKED_CHILD(forget_installer)
{
    pthread_mutex_init(&mutex, NULL);
}

static bool is_in_guard(const Thread *thread, const void *address)
{
    if (!thread || !thread->wait.strand.stack)
        return false;
    const uintptr_t bottom = (uintptr_t)stack_bottom(thread->stacks, thread->wait.strand.stack);
    return bottom - 1 - (uintptr_t)address < thread->stacks->guard_size;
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

static void on_fault(int signal, siginfo_t *info, void *context)
{
    const Host *host = host_if_any();
    const bool was_sent = info->si_code <= 0;
    if (host && !was_sent && is_in_guard(host->current, info->si_addr))
        report_overflow(host->current);

    if (earlier.sa_handler == SIG_IGN && was_sent)
        return;
    if (earlier.sa_handler == SIG_DFL || earlier.sa_handler == SIG_IGN) {
        sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        if (was_sent)
            (void)raise(signal); /* a real fault comes again by itself */
    } else if (earlier.sa_flags & SA_SIGINFO) {
        earlier.sa_sigaction(signal, info, context);
    } else {
        earlier.sa_handler(signal);
    }
}

/* A later handler may pass faults on to this one. To go in front of it again would make a loop. */
void cml_overflow_install(void)
{
    pthread_mutex_lock(&mutex);
    struct sigaction present;
    sigaction(SIGSEGV, NULL, &present);
    if (!ever_installed || present.sa_handler == SIG_DFL) {
        earlier = present;
        sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK}, NULL);
        ever_installed = true;
    }
    pthread_mutex_unlock(&mutex);
}
