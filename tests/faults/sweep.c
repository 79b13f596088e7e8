/* Runs each scenario again and again, with its first call failing, then its second, and so on to the last: once with
 * every later call failing too, and once with that call alone. */
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/wait.h>

#include "inject.h"
#include "scenarios.h"
#include "support/process.h"

typedef struct {
    cml_fn *scenario;
    bool needs_run;
    sem_t start;
    int status;
} Trial;

static void *perform(void *arg)
{
    Trial *trial = arg;
    EXPECT_EQ(sem_wait(&trial->start), 0);
    trial->status = trial->needs_run ? test_run(trial->scenario, NULL) : trial->scenario(NULL);
    return NULL;
}

/* On an OS thread of its own, whose end frees what the library keeps for it. False if no call failed. */
static bool try_failing(cml_fn *scenario, long first, long last)
{
    const int descriptors = process_descriptor_count();
    const bool is_outside = scenario == use_choices || scenario == use_failing_runs || scenario == use_runtime;
    Trial trial = {.scenario = scenario, .needs_run = !is_outside};
    EXPECT_EQ(sem_init(&trial.start, 0, 0), 0);
    pthread_t thread;
    EXPECT_EQ(pthread_create(&thread, NULL, perform, &trial), 0);
    _mark_point(last == first ? "failing call" : "failing calls from", (int)first); /* for a crash or a hang */
    inject_begin(first, last);
    EXPECT_EQ(sem_post(&trial.start), 0);
    EXPECT_EQ(pthread_join(thread, NULL), 0);
    const char *call = inject_end();

    const char *fault = NULL;
    if (trial.status != CML_OK && !is_injected(trial.status))
        fault = cml_strerror(trial.status);
    else if (inject_leaks() != 0)
        fault = "memory or an OS thread is left";
    else if (process_descriptor_count() != descriptors)
        fault = "a descriptor is left";
    else if (waitpid(-1, NULL, WNOHANG) != -1)
        fault = "a child is left";
    if (fault)
        harness_fail(__FILE__, __LINE__, "calls %ld (%s) to %ld failed: %s", first, call ? call : "none", last, fault);
    return call != NULL;
}

static void sweep(cml_fn *scenario)
{
    long call = 1;
    while (try_failing(scenario, call, LONG_MAX))
        call++;
    EXPECT(call > 5);
    for (call = 1; try_failing(scenario, call, call);)
        call++;
}

#define SWEEP(scenario)                    \
    TEST(each_call_may_fail_in_##scenario) \
    {                                      \
        sweep(scenario);                   \
    }

SWEEP(use_threads)
SWEEP(use_channels)
SWEEP(use_toolkit)
SWEEP(use_calls)
SWEEP(use_extensions)
SWEEP(use_choices)
SWEEP(use_other_os_threads)
SWEEP(use_failing_runs)
SWEEP(use_runtime)
SWEEP(use_pipes_and_files)
SWEEP(use_tcp)
SWEEP(use_lingering)
SWEEP(use_lines)
SWEEP(use_datagrams)
SWEEP(use_children)

TEST(all_works_on_an_older_kernel)
{
    pretend_older_kernel();
    cml_fn *const scenarios[] = {use_threads,         use_channels, use_toolkit,   use_calls,   use_other_os_threads,
                                 use_pipes_and_files, use_tcp,      use_datagrams, use_children};
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++)
        EXPECT(!try_failing(scenarios[i], 0, 0));
}
