/* M2: stacks have the size asked for, an overflow hits a guard, and guards do not limit the number of threads. */
#include <alloca.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/channels.h"
#include "support/process.h"
#include "support/stacks.h"

static void use_stack_in_thread(size_t stack_size, cml_fn *fn, size_t bytes)
{
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    const cml_spawn_options options = {.name = "digger", .group = group, .stack_size = stack_size};
    EXPECT_OK(cml_spawn_with(&options, fn, &bytes));
    EXPECT_OK(cml_group_wait(group));
}

GREEN_TEST(m2_thread_and_branch_get_the_size_asked_for)
{
    const size_t sizes[] = {KIB(32), MIB(4), KIB(100) + 1, KIB(32), MIB(1)};
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        use_stack_in_thread(sizes[i], use_stack, ALL_BUT_A_LITTLE(sizes[i]));
        use_stack_in_thread(sizes[i], use_stack_in_branch, ALL_BUT_A_LITTLE(sizes[i]));
    }
}

GREEN_TEST(m2_default_and_least_sizes_are_given)
{
    EXPECT_OK(use_stack(&(size_t){ALL_BUT_A_LITTLE(KIB(256))}));
    use_stack_in_thread(0, use_stack, ALL_BUT_A_LITTLE(KIB(256)));
    use_stack_in_thread(1, use_stack, ALL_BUT_A_LITTLE(KIB(32)));
}

static int use_stack_here_and_in_thread(void *bytes)
{
    use_stack_in_thread(0, use_stack, *(const size_t *)bytes);
    return use_stack(bytes);
}

TEST(m2_runs_option_raises_every_stack)
{
    const cml_options options = {.workers = test_workers(), .stack_size = MIB(2)};
    EXPECT_OK(cml_run(use_stack_here_and_in_thread, &(size_t){ALL_BUT_A_LITTLE(MIB(2))}, &options));
}

static cml_fn *overflowing_fn;

/* With neighbours on both sides, a write that skips the guard lands in mapped memory and goes unseen. */
static int overflow_among_neighbours(void *unused)
{
    for (int i = 0; i < 32; i++)
        EXPECT_OK(cml_spawn(await_cancellation, unused));
    let_others_run();
    use_stack_in_thread(0, overflowing_fn, KIB(400));
    return CML_OK;
}

static void run_overflowing_thread(void)
{
    EXPECT_OK(test_run(overflow_among_neighbours, NULL));
}

static void expect_overflow_report(cml_fn *fn)
{
    overflowing_fn = fn;
    const char *report = stderr_of_crash(run_overflowing_thread, SIGABRT);
    EXPECT_CONTAINS(report, "digger");
    EXPECT_CONTAINS(report, "stack_size");
}

TEST(m2_overflow_names_the_thread_and_the_option_and_aborts)
{
    expect_overflow_report(use_stack);
}

TEST(m2_overflow_in_a_branch_names_its_thread)
{
    expect_overflow_report(use_stack_in_branch);
}

static int move_then_use_stack(void *bytes)
{
    if (test_workers() > 1)
        change_worker();
    return use_stack(bytes);
}

TEST(m2_overflow_is_reported_on_any_worker)
{
    expect_overflow_report(move_then_use_stack);
}

__attribute__((noinline)) static int touch_lowest_byte(volatile char *frame)
{
    __asm__ volatile("" : : "r"(frame) : "memory"); /* keeps the whole frame */
    frame[0] = 0;
    return frame[0];
}

static int use_one_huge_frame(void *unused)
{
    (void)unused;
    volatile char frame[KIB(400)];
    return touch_lowest_byte(frame);
}

static int use_one_huge_alloca(void *bytes)
{
    return touch_lowest_byte(alloca(*(const size_t *)bytes));
}

TEST(m2_frame_of_any_size_hits_the_guard)
{
    expect_overflow_report(use_one_huge_frame);
    expect_overflow_report(use_one_huge_alloca);
}

static void run_overflowing_main(void)
{
    EXPECT_OK(test_run(use_stack, &(size_t){MIB(1)}));
}

TEST(m2_overflow_of_main_names_it)
{
    const char *report = stderr_of_crash(run_overflowing_main, SIGABRT);
    EXPECT_CONTAINS(report, "main");
    EXPECT_CONTAINS(report, "stack_size");
}

static int touch_forbidden_page(void *unused)
{
    (void)unused;
    void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(page != MAP_FAILED);
    return touch_lowest_byte(page);
}

static void (*programs_handler)(int);

static void run_wild_write(void)
{
    EXPECT(signal(SIGSEGV, programs_handler) != SIG_ERR);
    EXPECT_OK(test_run(touch_forbidden_page, NULL));
}

static void end_by_other_signal(int number)
{
    (void)number;
    raise(SIGKILL);
}

TEST(m2_other_fault_is_left_to_the_program)
{
    programs_handler = SIG_DFL;
    EXPECT_EQ(count_occurrences(stderr_of_crash(run_wild_write, SIGSEGV), "stack_size"), 0);
    programs_handler = end_by_other_signal;
    EXPECT_EQ(count_occurrences(stderr_of_crash(run_wild_write, SIGKILL), "stack_size"), 0);
}

static atomic_long parked, woken;

static int park(void *gate)
{
    parked++;
    EXPECT_OK(cml_ivar_read((cml_ivar(int))gate, NULL));
    woken++;
    return CML_OK;
}

/* Has up to so many threads parked at once, lets them end, and returns how many there was room for. */
static long park_and_wake(long wanted)
{
    cml_ivar(int) gate = cml_own(cml_ivar_new(int));
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    parked = 0;
    woken = 0;
    long spawned = 0;
    for (; spawned < wanted; spawned++) {
        const int status = cml_group_spawn(group, park, gate);
        if (status == -ENOMEM)
            break;
        EXPECT_OK(status);
    }
    while (parked < spawned)
        let_others_run();
    cml_ivar_put(gate, 1);
    EXPECT_OK(cml_group_wait(group));
    EXPECT_EQ(woken, spawned);
    return spawned;
}

static int park_a_million(void *unused)
{
    (void)unused;
    const long fitting = sysconf(_SC_PHYS_PAGES) / 3; /* a thread takes a little over a page */
    const long possible = fitting < 1000000 ? fitting : 1000000;
    const long wanted = UNDER_SANITIZER ? 2000 : possible;
    EXPECT_EQ(park_and_wake(wanted), wanted);
    return CML_OK;
}

SINGLE_TEST(m2_a_million_threads_park_at_once)
{
    EXPECT_OK(cml_run(park_a_million, NULL, &(cml_options){.workers = 2}));
}

#if !UNDER_SANITIZER /* whose runtimes hold memory back, and abort where they cannot map or protect more */
/* Memory that is kept for good hangs the test. */
GREEN_TEST(m2_stacks_of_a_burst_are_given_back)
{
    const int64_t before = process_resident_bytes();
    EXPECT_EQ(park_and_wake(10000), 10000);
    while (process_resident_bytes() - before > MIB(20))
        EXPECT_OK(cml_sleep(CML_MS(10)));
}

static int park_until_guards_are_refused(void *unused)
{
    (void)unused;
    /* More stacks than seven other workers can keep in their caches, so that some are left for the last ten threads. */
    EXPECT_EQ(park_and_wake(5000), 5000);
    fail_system_call_when(SYS_mprotect, 2, PROT_NONE, ENOMEM);
    EXPECT(park_and_wake(10000) < 10000);
    EXPECT_EQ(park_and_wake(10), 10);
    return CML_OK;
}

TEST(m2_spawn_gives_enomem_rather_than_an_unguarded_stack)
{
    force_older_guards();
    EXPECT_OK(test_run(park_until_guards_are_refused, NULL));
}
#endif
