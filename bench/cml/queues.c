/* The queue workloads: a channel between plain pthreads. */
#include "workloads.h"

#include "../common/queue_workloads.h"

static int_chan queue;

static bool queue_open(bool bounded)
{
    queue = int_chan_new(bounded ? QUEUE_BOUND : CML_UNBOUNDED);
    return true;
}

static void queue_put(int64_t value)
{
    must(cml_send(queue, value));
}

static int64_t queue_take(void)
{
    int64_t value;
    must(cml_recv(queue, &value));
    return value;
}

int run_on_pthreads(struct args args)
{
    return queue_main(args);
}
