/* M2 beside signals: frames that do not fit, the program's own SIGSEGV handler, and a profiler's backtraces. */
#include <alloca.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

#include "support/harness.h"
#include "support/process.h"

static void handle_with(int number, void (*handler)(int), unsigned flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = (int)flags};
    sigaddset(&action.sa_mask, SIGUSR2);
    EXPECT_EQ(sigaction(number, &action, NULL), 0);
}

static volatile sig_atomic_t calls;

__attribute__((unused)) static void count_call(int number)
{
    (void)number;
    calls++;
}

#if !UNDER_TSAN /* which holds signals back */
/* Stepping down 256 bytes at a time, some signal is the first whose frame does not fit. */
__attribute__((noinline)) static void signal_from_depth(size_t depth, pid_t process, pid_t thread)
{
    volatile char *used = alloca(depth);
    used[0] = 0;
    calls = 0;
    syscall(SYS_tgkill, process, thread, SIGUSR1);
    if (calls != 1)
        _exit(1);
}

static int signal_ever_deeper(void *unused)
{
    (void)unused;
    for (size_t depth = KIB(200); depth < KIB(300); depth += 256)
        signal_from_depth(depth, getpid(), os_thread_id());
    return CML_OK;
}

static void run_signals_near_the_end(void)
{
    handle_with(SIGUSR1, count_call, 0);
    EXPECT_OK(test_run(signal_ever_deeper, NULL));
}

TEST(m2_signal_frame_that_does_not_fit_is_an_overflow)
{
    EXPECT_CONTAINS(stderr_of_crash(run_signals_near_the_end, SIGABRT), "stack overflow");
}
#endif

static int write_forbidden_page(void *unused)
{
    (void)unused;
    volatile char *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(page != MAP_FAILED);
    return page[0] = 1;
}

static bool raises_again;

static void handle_once(int number)
{
    if (++calls > 1)
        _exit(1);
    (void)!write(STDERR_FILENO, "handled", strlen("handled"));
    if (raises_again)
        raise(number);
}

static void crash_under_one_shot_handler(void)
{
    handle_with(SIGSEGV, handle_once, SA_RESETHAND);
    EXPECT_OK(test_run(write_forbidden_page, NULL));
}

TEST(m2_one_shot_handler_runs_once)
{
    for (int round = 0; round < 2; round++) {
        raises_again = round == 1;
        EXPECT_CONTAINS(stderr_of_crash(crash_under_one_shot_handler, SIGSEGV), "handled");
    }
}

#if !UNDER_TSAN /* which sets the mask of every handler itself */
static sigset_t handlers_mask;

static void note_mask(int number)
{
    (void)number;
    pthread_sigmask(SIG_BLOCK, NULL, &handlers_mask);
}

static int raise_fault(void *unused)
{
    (void)unused;
    return raise(SIGSEGV);
}

static void expect_mask(unsigned flags, bool blocks_itself)
{
    handle_with(SIGSEGV, note_mask, flags);
    EXPECT_OK(test_run(raise_fault, NULL));
    EXPECT_EQ(sigismember(&handlers_mask, SIGUSR2), 1);
    EXPECT_EQ(sigismember(&handlers_mask, SIGUSR1), 0);
    EXPECT_EQ(sigismember(&handlers_mask, SIGSEGV), blocks_itself);
}

TEST(m2_former_handler_gets_its_mask)
{
    expect_mask(0, true);
}

TEST(m2_former_handler_may_leave_its_signal_unblocked)
{
    expect_mask(SA_NODEFER, false);
}
#endif

/* The sanitizers' runtimes cannot be stepped through, and musl's toolchain may lack an unwinder. */
#if defined(__x86_64__) && defined(__GLIBC__) && !UNDER_SANITIZER
static volatile int longest_backtrace;

static _Unwind_Reason_Code count_frame(struct _Unwind_Context *context, void *frames)
{
    (void)context;
    ++*(int *)frames;
    return _URC_NO_REASON;
}

static void take_backtrace(int number)
{
    int frames = 0;
    _Unwind_Backtrace(count_frame, &frames);
    if (frames > longest_backtrace)
        longest_backtrace = frames;
    count_call(number);
}

/* While the processor's trap flag is set, each instruction raises SIGTRAP. */
static void toggle_trap_flag(int number, siginfo_t *info, void *context)
{
    enum { TRAP_FLAG = 0x100 };

    (void)number;
    (void)info;
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] ^= TRAP_FLAG;
}

static void toggle_stepping(void)
{
    const struct sigaction action = {.sa_sigaction = toggle_trap_flag, .sa_flags = SA_SIGINFO};
    EXPECT_EQ(sigaction(SIGUSR1, &action, NULL), 0);
    EXPECT_EQ(syscall(SYS_tgkill, getpid(), os_thread_id(), SIGUSR1), 0);
}

static int soil_stack(void *unused)
{
    (void)unused;
    volatile char dirt[2048];
    for (size_t i = 0; i < sizeof dirt; i++)
        dirt[i] = 0x55;
    return CML_OK;
}

static int yield_once(void *unused)
{
    (void)unused;
    return cml_yield();
}

static int wait_and_end(void *unused)
{
    (void)unused;
    return (int)cml_sync(cml_always());
}

/* Threads and branches start at different heights, so each finds the other's leftovers on a reused stack. */
static void switch_in_every_way(void)
{
    EXPECT_OK(cml_spawn(yield_once, NULL));
    EXPECT_OK(cml_spawn(set_flag, NULL));
    for (int i = 0; i < 3; i++)
        EXPECT_OK(cml_yield());
    EXPECT_OK(cml_choose(cml_branch(wait_and_end, NULL), cml_branch(wait_and_end, NULL)).result);
}

static int step_through_switches(void *unused)
{
    switch_in_every_way();
    EXPECT_OK(cml_spawn(soil_stack, unused));
    EXPECT_OK(cml_yield());
    toggle_stepping();
    switch_in_every_way();
    switch_in_every_way();
    toggle_stepping();
    return CML_OK;
}

SINGLE_TEST(m2_backtrace_is_safe_at_every_instruction)
{
    take_backtrace(0); /* the first call sets the unwinder up */
    handle_with(SIGTRAP, take_backtrace, 0);
    EXPECT_OK(cml_run(step_through_switches, NULL, &(cml_options){.workers = 1}));
    EXPECT(calls > 1000);
    EXPECT(longest_backtrace < 30);
}
#endif

/* The kernel reports memory that it cannot read, where the program would fault. */
GREEN_TEST(m2_signal_stack_has_a_guard)
{
    stack_t stack;
    int ends[2];
    EXPECT_EQ(pipe(ends), 0);
    if (test_workers() > 1)
        change_worker();
    EXPECT_EQ(sigaltstack(NULL, &stack), 0);
    const char *bottom = stack.ss_sp;
    EXPECT_EQ(syscall(SYS_write, ends[1], bottom, 1), 1);
    for (int64_t depth = 1; depth < KIB(80) && !UNDER_SANITIZER; depth += KIB(4)) /* sanitizers bring their own stack */
        EXPECT_EQ(syscall(SYS_write, ends[1], bottom - depth, 1), -1);
    close(ends[0]);
    close(ends[1]);
}
