#include "os/faults.h"

#include <signal.h>
#include <ucontext.h>

#include "os/fork.h"

/* What a signal frame takes besides its ucontext_t and all above that: the red zone, the siginfo_t and padding. */
enum { SIGNAL_FRAME_MARGIN = 256 };

/* The mutex covers the next three variables. The handler reads them without the mutex, since they are set before the
 * handler is installed. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static FaultInspector *inspect;
static struct sigaction former;
static atomic_bool former_has_run; /* for SA_RESETHAND; the handler sets this flag */

IN_FORKED_CHILD(forget_installer)
{
    pthread_mutex_init(&mutex, NULL);
}

static uintptr_t interrupted_stack_pointer(const ucontext_t *context)
{
#if defined(__x86_64__)
    return (uintptr_t)context->uc_mcontext.gregs[REG_RSP];
#else
    return (uintptr_t)context->uc_mcontext.sp;
#endif
}

/* Where another signal's frame does not fit on the stack, the kernel drops that signal and sends SIGSEGV without an
 * address. The frame's size depends on the processor, but equals that of the present frame on the alternate stack. */
static void inspect_signal_frame(const ucontext_t *context)
{
    const uintptr_t top = (uintptr_t)context->uc_stack.ss_sp + context->uc_stack.ss_size;
    const uintptr_t frame_size = top - (uintptr_t)context;
    if (frame_size < context->uc_stack.ss_size)
        inspect(interrupted_stack_pointer(context) - frame_size - SIGNAL_FRAME_MARGIN);
}

static bool take_former_handler(void)
{
    if (former.sa_handler == SIG_DFL || former.sa_handler == SIG_IGN)
        return false;
    return !((unsigned)former.sa_flags & SA_RESETHAND) || !atomic_exchange(&former_has_run, true);
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    const bool was_sent = info->si_code <= 0;
    const bool has_address = !was_sent && info->si_code != SI_KERNEL;
    if (has_address)
        inspect((uintptr_t)info->si_addr);
    else if (!was_sent && context)
        inspect_signal_frame(context);

    if (take_former_handler()) {
        if (former.sa_flags & SA_SIGINFO)
            former.sa_sigaction(number, info, context);
        else
            former.sa_handler(number);
    } else if (former.sa_handler != SIG_IGN || !was_sent) {
        sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        if (!has_address)
            (void)raise(number); /* a failed access comes again by itself, and so puts its address in the core file */
    }
}

/* A later handler may pass faults on to on_fault, so going in front of that handler again would make a loop. */
void cml_faults_inspect(FaultInspector *inspector)
{
    pthread_mutex_lock(&mutex);
    struct sigaction present;
    sigaction(SIGSEGV, NULL, &present);
    if (!inspect || present.sa_handler == SIG_DFL) {
        inspect = inspector;
        former = present;
        atomic_store(&former_has_run, false);
        /* The kernel then blocks the signals that the former handler expects to be blocked. */
        const int flags = SA_SIGINFO | SA_ONSTACK | (former.sa_flags & (SA_NODEFER | SA_RESTART));
        const struct sigaction action = {.sa_sigaction = on_fault, .sa_mask = former.sa_mask, .sa_flags = flags};
        sigaction(SIGSEGV, &action, NULL);
    }
    pthread_mutex_unlock(&mutex);
}
