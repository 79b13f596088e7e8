#include "work.h"

#include <stdio.h>
#include <stdlib.h>

static bool is_prime(int64_t number)
{
    if (number % 2 == 0)
        return number == 2;
    for (int64_t divisor = 3; divisor * divisor <= number; divisor += 2)
        if (number % divisor == 0)
            return false;
    return number > 1;
}

/* Returns the count, or the reason for an interruption. Computing is not preempted, so the loop yields now and then. */
static int count_primes(int block)
{
    int primes = 0;
    for (int i = 0; i < BLOCK_SIZE; i++) {
        if (i % 1000 == 0)
            CML_TRY(cml_yield());
        primes += is_prime((int64_t)block * BLOCK_SIZE + i);
    }
    return primes;
}

static int work(void *arg)
{
    Jobs jobs = arg;
    for (;;) {
        Job job;
        CML_TRY(cml_recv(jobs, &job));
        const int primes = count_primes(job.block);
        CML_TRY(primes);
        CML_TRY(cml_send(job.reply, (Result){job.block, primes}));
    }
}

int workers_start(Jobs *out, cml_group *group, int count)
{
    Jobs jobs = *out = cml_own(cml_chan_new(Job, 0));
    if (!jobs)
        return -ENOMEM;
    for (int i = 0; i < count; i++)
        CML_TRY(cml_group_spawn(group, work, jobs));
    return CML_OK;
}

int tally_start(Tally *tally, int blocks)
{
    *tally = (Tally){.blocks = blocks, .missing = blocks};
    tally->is_counted = cml_own_with(calloc((size_t)blocks, sizeof(bool)), free);
    return tally->is_counted ? CML_OK : -ENOMEM;
}

void tally_add(Tally *tally, Result result)
{
    if (result.block < 0 || result.block >= tally->blocks || tally->is_counted[result.block])
        return;
    tally->is_counted[result.block] = true;
    tally->missing--;
    tally->primes += result.primes;
}

void tally_print(const Tally *tally)
{
    printf("%lld primes below %lld\n", tally->primes, (long long)tally->blocks * BLOCK_SIZE);
}
