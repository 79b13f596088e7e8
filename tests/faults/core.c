#include "scenarios.h"

#include "base/perturb.h"
#include "support/process.h"

enum { WIDE = 100, LONG_QUEUE = USUAL_OR_PERTURBED(10000, 100) };

typedef struct {
    atomic_int *count;
    char ballast[200];
} Large;

static int count_in(void *arg)
{
    ++*((const Large *)arg)->count;
    return CML_OK;
}

typedef struct {
    int accepted;
    atomic_int ran;
} Tally;

static int spawn_variously(cml_group *group, void *arg)
{
    Tally *tally = arg;
    for (; tally->accepted < 12; tally->accepted++) {
        const size_t stack_size = tally->accepted % 4 == 0 ? KIB(64) : 0;
        const cml_spawn_options options = {.name = "counter",
                                           .group = group,
                                           .copy = sizeof(Large),
                                           .stack_size = stack_size,
                                           .pinned = tally->accepted % 2};
        CML_TRY(cml_spawn_with(&options, count_in, &(Large){.count = &tally->ran}));
    }
    return CML_OK;
}

static void count_call(void *count)
{
    ++*(int *)count;
}

static int own_things(void *count)
{
    NEED(cml_own_with(count, count_call));
    NEED(cml_own(cml_custodian_new()));
    NEED(cml_own(cml_group_new(CML_TOGETHER)));
    return cml_at_shutdown(count_call, count);
}

int use_threads(void *arg)
{
    Tally tally = {0};
    const int status = cml_with_group(CML_TOGETHER, spawn_variously, &tally);
    EXPECT_EQ(tally.ran, tally.accepted);
    CML_TRY(status);
    int calls = 0;
    CML_TRY(cml_contained(own_things, &calls));
    EXPECT_EQ(calls, 2);
    return use_choices(arg);
}

int use_channels(void *unused)
{
    (void)unused;
    NEED(cml_own(cml_chan_new(int, 0)) && cml_own(cml_chan_new(int, 100)) && cml_own(cml_ivar_new(int)));
    cml_chan(int) queue = cml_own(cml_chan_new(int, CML_UNBOUNDED));
    NEED(queue);
    int sent = 0;
    int status = CML_OK;
    while (sent < LONG_QUEUE && (status = cml_send(queue, sent)) == CML_OK)
        sent++;
    int value = 0;
    for (int i = 0; i < sent; i++) {
        EXPECT_OK(cml_recv(queue, &value));
        EXPECT_EQ(value, i);
    }
    EXPECT_EQ(cml_try_recv(queue, &value), CML_AGAIN);
    return status;
}

static int drops;

static void count_drop(void *unused)
{
    (void)unused;
    drops++;
}

static int lose_with_nack(void *unused)
{
    cml_nack *nack = cml_nack_new();
    NEED(nack);
    const int status = wait_for_ever(unused);
    EXPECT_EQ(cml_try_choose(cml_on_nack(nack)).index, 0);
    cml_release(nack);
    return status;
}

static int choose_widely(void *channel)
{
    cml_event events[WIDE] = {cml_on_recv((cml_chan(int))channel, NULL)};
    for (int i = 1; i < WIDE; i++)
        events[i] = i % 10 == 0 ? cml_branch(lose_with_nack, NULL) : cml_never();
    return (int)cml_choose_n(events, WIDE).result;
}

int use_choices(void *unused)
{
    (void)unused;
    cml_chan(int) channel = cml_chan_new_drop(int, 1, count_drop);
    NEED(channel);
    drops = 0;
    EXPECT_OK(cml_send(channel, 1));
    const int status = (int)cml_choose(cml_branch(lose_with_nack, NULL), cml_branch(choose_widely, channel)).result;
    EXPECT_EQ(drops, status == CML_OK);
    cml_release(channel);
    EXPECT_EQ(drops, 1);
    return status;
}

static int block_briefly(void *unused)
{
    return cml_blocking(sleep_undisturbed, unused);
}

static int block_side_by_side(cml_group *group, void *unused)
{
    for (int i = 0; i < 3; i++)
        CML_TRY(cml_group_spawn(group, block_briefly, unused));
    return CML_OK;
}

int use_other_os_threads(void *unused)
{
    CML_TRY(cml_with_group(CML_TOGETHER, block_side_by_side, unused));
    atomic_bool ran = false;
    const int status = cml_run(set_flag, &ran, NULL);
    EXPECT_EQ(ran, status == CML_OK);
    return status;
}

static void ignore_failure(const char *line, void *unused)
{
    (void)unused;
    EXPECT_CONTAINS(line, "on purpose");
}

static int hold_for_ever(void *mutex)
{
    return cml_with_mutex(mutex, wait_for_ever, NULL);
}

/* Two threads want each mutex, so the deadlock report has several holders to list and to name. */
static int queue_at_mutexes(void *unused)
{
    (void)unused;
    for (int i = 0; i < 2; i++) {
        cml_mutex *mutex = cml_own(cml_mutex_new());
        NEED(mutex);
        CML_TRY(cml_spawn(hold_for_ever, mutex));
        CML_TRY(cml_spawn(hold_for_ever, mutex));
    }
    return wait_for_ever(NULL);
}

/* The status must be right even where there is no memory for its words. */
int use_failing_runs(void *unused)
{
    const cml_options options = {.workers = test_workers(), .isolated = true, .on_failure = ignore_failure};
    int status = cml_run(fail_with, "on purpose", &options);
    EXPECT(status < 0 && cml_run_error() != NULL);
    if (status != CML_FAILED)
        return status;
    status = cml_run(queue_at_mutexes, unused, &options);
    EXPECT(status < 0);
    if (status != CML_DEADLOCK)
        return status;
    const char *report = cml_run_error();
    EXPECT(report != NULL);
    EXPECT_EQ(count_occurrences(report, ", held by thread ("), count_occurrences(report, "to lock"));
    return CML_OK;
}
