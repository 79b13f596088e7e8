/* Channels between plain pthreads, on a machine whose cores are busy. */
#include "parts.h"

#include <pthread.h>

static void *answer(void *arg)
{
    const struct part *part = arg;
    for (int64_t i = 0; i < given.n; i++)
        put(part->out, get(part->in) + 1);
    return NULL;
}

static void busy_rally(void)
{
    struct part partner = {.in = int_chan_new(0), .out = int_chan_new(0)};
    occupy_cores();
    pthread_t thread;
    check(pthread_create(&thread, NULL, answer, &partner), 0);
    int64_t value = 0;
    for (int64_t i = 0; i < given.n; i++) {
        put(partner.in, value);
        value = get(partner.out);
    }
    check(value, given.n);
    report_wall(given.n);
}

const struct family pthread_families[] = {{"busyrally", 0, busy_rally}, {0}};
