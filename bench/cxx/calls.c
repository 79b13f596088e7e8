/* The workloads in C. */
#include <stdlib.h>
#include <string.h>

#include "workloads.h"

static int count_up(void *channel)
{
    for (long i = 0;; i++)
        CML_TRY(cml_send((cml_chan(long))channel, i));
}

static cml_chan(long) start_counter(size_t capacity)
{
    cml_chan(long) channel = cml_own(cml_chan_new(long, capacity));
    return cml_spawn(count_up, channel) == CML_OK ? channel : NULL;
}

static int echo(void *arg)
{
    cml_chan(long) channel = arg;
    for (long value = 0;;) {
        CML_TRY(cml_recv(channel, &value));
        CML_TRY(cml_send(channel, value + 1));
    }
}

int c_ping_pong(void *unused)
{
    (void)unused;
    cml_chan(long) channel = cml_own(cml_chan_new(long, 0));
    CML_TRY(cml_spawn(echo, channel));
    for (long value = 0; value < ROUNDS;) {
        CML_TRY(cml_send(channel, value));
        CML_TRY(cml_recv(channel, &value));
    }
    return CML_OK;
}

int c_buffered(void *unused)
{
    (void)unused;
    cml_chan(long) channel = start_counter(BATCH);
    for (long value = 0; value < ROUNDS;)
        CML_TRY(cml_recv(channel, &value));
    return CML_OK;
}

static int pass_blocks(bool are_texts)
{
    cml_chan(void *) channel = cml_own(cml_chan_new(void *, BATCH));
    for (int round = 0; round < ROUNDS; round += BATCH) {
        for (int i = 0; i < BATCH; i++) {
            void *block = are_texts ? strdup(LONG_TEXT) : malloc(sizeof(long));
            CML_TRY(cml_send(channel, block)); /* NOLINT(clang-analyzer-unix.Malloc): the channel has it */
        }
        for (int i = 0; i < BATCH; i++) {
            void *block = NULL;
            CML_TRY(cml_recv(channel, &block));
            free(block);
        }
    }
    return CML_OK;
}

int c_owned_values(void *unused)
{
    (void)unused;
    return pass_blocks(false);
}

int c_strings(void *unused)
{
    (void)unused;
    return pass_blocks(true);
}

int c_choice(void *unused)
{
    (void)unused;
    cml_chan(long) left = start_counter(0);
    cml_chan(long) right = start_counter(0);
    long value = 0;
    for (int i = 0; i < ROUNDS; i++)
        CML_TRY(cml_choose(cml_on_recv(left, &value), cml_on_recv(right, &value)).result);
    return CML_OK;
}

static int receive(void *channel)
{
    long value = 0;
    return cml_recv((cml_chan(long))channel, &value);
}

int c_branches(void *unused)
{
    (void)unused;
    cml_chan(long) left = start_counter(0);
    cml_chan(long) right = start_counter(0);
    for (int i = 0; i < ROUNDS; i++)
        CML_TRY(cml_choose(cml_branch(receive, left), cml_branch(receive, right)).result);
    return CML_OK;
}

typedef struct {
    int number;
    cml_chan(long) channel;
} Job;

static int do_job(void *job)
{
    return ((const Job *)job)->number;
}

static int do_job_and_release(void *job)
{
    cml_release(((const Job *)job)->channel);
    return do_job(job);
}

static int spawn_batches(cml_chan(long) channel)
{
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    for (int round = 0; round < ROUNDS; round += BATCH) {
        for (int i = 0; i < BATCH; i++) {
            const Job job = {i, channel ? cml_retain(channel) : NULL};
            CML_TRY(cml_group_spawn_copy(group, channel ? do_job_and_release : do_job, &job));
        }
        CML_TRY(cml_group_wait(group));
    }
    return CML_OK;
}

int c_spawns(void *unused)
{
    return spawn_batches(unused);
}

int c_owning_spawns(void *unused)
{
    (void)unused;
    return spawn_batches(cml_own(cml_chan_new(long, 0)));
}

int c_joins(void *unused)
{
    (void)unused;
    for (Job job = {0}; job.number < ROUNDS; job.number++) {
        cml_thread *thread = NULL;
        int result = 0;
        CML_TRY(cml_thread_start(&thread, &(cml_spawn_options){.copy = sizeof job}, do_job, &job));
        CML_TRY(cml_join(thread, &result));
        cml_release(thread);
    }
    return CML_OK;
}

int c_whole_calls(void *unused)
{
    (void)unused;
    for (Job job = {0}; job.number < ROUNDS; job.number++)
        CML_TRY(cml_choose(cml_on_return(do_job, &job), cml_never()).result);
    return CML_OK;
}
