/* Options from the environment, shuffled runs and cml_explore. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/harness.h"
#include "support/process.h"

static int expect_in_dump(void *words)
{
    char *dump = cml_dump();
    EXPECT_CONTAINS(dump, words);
    free(dump);
    return CML_OK;
}

SINGLE_TEST(the_environment_fills_only_options_left_at_zero)
{
    setenv("CML_WORKERS", "3", 1);
    setenv("CML_SEED", "18446744073709551615", 1);
    EXPECT_OK(cml_run(expect_in_dump, "3 workers and seed 18446744073709551615 ", NULL));
    EXPECT_OK(cml_run(expect_in_dump, "1 worker and seed 7 ", &(cml_options){.workers = 1, .seed = 7}));
    setenv("CML_SEED", "", 1);
    EXPECT_OK(cml_run(expect_in_dump, "3 workers", NULL));
}

static void expect_refusal(const char *variable, const char *value)
{
    char words[128];
    snprintf(words, sizeof words, "%s is \"%s\", but must be a whole number from 0 to ", variable, value);
    setenv(variable, value, 1);
    stderr_capture_begin();
    const int status = cml_run(fail_with, "it ran", NULL);
    EXPECT_CONTAINS(stderr_capture_end(), words);
    EXPECT_EQ(status, -EINVAL);
    EXPECT_CONTAINS(cml_run_error(), words);
    unsetenv(variable);
}

SINGLE_TEST(a_bad_value_is_explained)
{
    static const char *const values[] = {"many", "-1", "2x", " 2", "1.5", "18446744073709551616"};
    for (size_t i = 0; i < sizeof values / sizeof *values; i++) {
        expect_refusal("CML_WORKERS", values[i]);
        expect_refusal("CML_SEED", values[i]);
    }
    expect_refusal("CML_WORKERS", "4097");
}

enum { WRITERS = 2, STEPS = 3, ORDERS = 20 /* 6! / 3! / 3! */ };

static cml_chan(int) steps;
static _Atomic uint64_t order;

/* It never blocks, so only preemption puts another thread's step between two of its own. */
static int write_steps(void *number)
{
    for (int i = 0; i < STEPS; i++)
        CML_TRY(cml_send(steps, *(const int *)number));
    return CML_OK;
}

static int start_writers(cml_group *group, void *unused)
{
    (void)unused;
    for (int i = 0; i < WRITERS; i++)
        CML_TRY(cml_spawn_with(&(cml_spawn_options){.group = group, .copy = sizeof i}, write_steps, &i));
    return CML_OK;
}

static int note_order(void *unused)
{
    steps = cml_own(cml_chan_new(int, WRITERS *STEPS));
    CML_TRY(cml_with_group(CML_TOGETHER, start_writers, unused));
    order = 0;
    for (int step = 0; cml_try_recv(steps, &step) == CML_OK;)
        order = order * WRITERS + (uint64_t)step;
    return CML_OK;
}

static int count_new_order(void *count)
{
    static bool seen[1 << WRITERS * STEPS];
    CML_TRY(note_order(NULL));
    *(int *)count += !seen[order];
    seen[order] = true;
    return *(int *)count == ORDERS ? -EALREADY : CML_OK;
}

SINGLE_TEST(exploring_reaches_every_interleaving)
{
    int count = 0;
    stderr_capture_begin();
    const int status = cml_explore(count_new_order, &count, 20000, NULL);
    stderr_capture_end();
    EXPECT_EQ(count, ORDERS);
    EXPECT_EQ(status, -EALREADY);
}

static int act_at_random(void *number)
{
    for (int i = 0; i < 20; i++) {
        int got = 0;
        const cml_choice choice =
            cml_choose(cml_on_send(steps, (int *)number), cml_on_recv(steps, &got), cml_after(CML_MS(i % 3)));
        order = order * 31 + (uint64_t)(*(int *)number * 100 + got * 10 + choice.index) + (uint64_t)cml_now();
    }
    return CML_OK;
}

static int note_history(void *unused)
{
    (void)unused;
    order = 0;
    steps = cml_own(cml_chan_new(int, 1));
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    for (int i = 0; i < 5; i++)
        CML_TRY(cml_spawn_with(&(cml_spawn_options){.group = group, .copy = sizeof i}, act_at_random, &i));
    return cml_group_wait(group);
}

SINGLE_TEST(a_seed_fixes_the_whole_history)
{
    uint64_t histories[30];
    for (unsigned round = 0; round < 2; round++) {
        for (unsigned i = 0; i < 30; i++) {
            EXPECT_OK(cml_explore(note_history, NULL, 1, &(cml_options){.seed = i + 1}));
            EXPECT(round == 0 ? i == 0 || order != histories[i - 1] : order == histories[i]);
            histories[i] = order;
        }
    }
}

typedef enum { BY_STATUS, BY_FAILURE, BY_DEADLOCK, BY_ABORT } Breaking;

static int runs;

static int break_in_one_order(void *how)
{
    runs++;
    CML_TRY(note_order(NULL));
    if (order != 0x2a) /* the writers take turns, and the second begins */
        return 1;
    if (*(const Breaking *)how == BY_FAILURE)
        cml_fail("out of order");
    if (*(const Breaking *)how == BY_ABORT)
        abort();
    return *(const Breaking *)how == BY_DEADLOCK ? wait_for_ever(NULL) : -EDOM;
}

static int seed_in(const char *printed)
{
    EXPECT_EQ(count_occurrences(printed, "CML_SEED="), 1);
    return (int)strtol(strstr(printed, "CML_SEED=") + strlen("CML_SEED="), NULL, 10);
}

static int explore_for_seed(Breaking how, int expected, const char *words)
{
    runs = 0;
    stderr_capture_begin();
    const int status = cml_explore(break_in_one_order, &how, 20000, NULL);
    const char *printed = stderr_capture_end();
    EXPECT_EQ(status, expected);
    EXPECT_CONTAINS(printed, words);
    return seed_in(printed);
}

static void expect_replay(Breaking how, int expected, const char *words)
{
    const int seed = explore_for_seed(how, expected, words);
    EXPECT(seed > 1 && seed == runs);
    char text[32];
    snprintf(text, sizeof text, "%d", seed);
    setenv("CML_SEED", text, 1);
    EXPECT_EQ(explore_for_seed(how, expected, words), seed);
    EXPECT_EQ(runs, 1);
    unsetenv("CML_SEED");
}

SINGLE_TEST(the_printed_seed_replays_the_failure)
{
    expect_replay(BY_STATUS, -EDOM, cml_strerror(-EDOM));
    expect_replay(BY_FAILURE, CML_FAILED, "out of order");
    expect_replay(BY_DEADLOCK, CML_DEADLOCK, "thread \"main\" waits");
}

static void explore_to_an_abort(void)
{
    EXPECT_OK(cml_explore(break_in_one_order, &(Breaking){BY_ABORT}, 20000, NULL));
}

SINGLE_TEST(an_abort_prints_the_seed)
{
    const int seed = seed_in(stderr_of_crash(explore_to_an_abort, SIGABRT));
    EXPECT_EQ(explore_for_seed(BY_STATUS, -EDOM, ""), seed);
    EXPECT(signal(SIGABRT, SIG_DFL) == SIG_DFL);
}

static int count_run(void *unused)
{
    (void)unused;
    runs++;
    return cml_sleep(CML_SECONDS(3600));
}

SINGLE_TEST(a_sound_test_passes_every_schedule)
{
    EXPECT_OK(cml_explore(count_run, NULL, 25, NULL));
    EXPECT_EQ(runs, 25);
    EXPECT_EQ(cml_explore(NULL, NULL, 1, NULL), -EINVAL);
    EXPECT_EQ(cml_explore(count_run, NULL, 0, NULL), -EINVAL);
}

TEST(a_shuffled_run_works_on_any_number_of_workers)
{
    for (int i = 0; i < 20; i++)
        EXPECT_OK(cml_run(note_order, NULL, &(cml_options){.workers = test_workers(), .shuffled = true}));
}
