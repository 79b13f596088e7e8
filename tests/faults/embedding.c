#include <poll.h>
#include <signal.h>

#include "scenarios.h"
#include "support/process.h"

typedef struct {
    cml_chan(int) channel;
    char ballast[100]; /* so that the copy needs the heap */
} Order;

static int serve_order(void *order)
{
    return send_one(((const Order *)order)->channel);
}

static int spawn_and_await(cml_runtime *runtime, cml_chan(int) channel)
{
    const cml_event event = cml_on_recv(channel, NULL);
    cml_notifier *notifier = NULL;
    CML_TRY(cml_notifier_new(&notifier, &event, 1));
    const Order order = {.channel = channel};
    const cml_spawn_options options = {.runtime = runtime, .name = "cook", .copy = sizeof order, .stack_size = 1 << 16};
    const int status = cml_spawn_with(&options, serve_order, &order);
    while (status == CML_OK && cml_notifier_try(notifier).index < 0)
        (void)poll(&(struct pollfd){.fd = cml_notifier_fd(notifier), .events = POLLIN}, 1, -1);
    cml_release(notifier);
    return status;
}

int use_runtime(void *unused)
{
    (void)unused;
    cml_runtime *runtime = NULL;
    CML_TRY(cml_runtime_start(
        &runtime, &(cml_options){.workers = test_workers(), .dump_signal = SIGUSR1, .stall_time = CML_SECONDS(3600)}));
    cml_chan(int) channel = cml_chan_new(int, 0);
    const int status = channel ? spawn_and_await(runtime, channel) : -ENOMEM;
    EXPECT_OK(cml_runtime_stop(runtime));
    cml_release(channel);
    return status;
}
