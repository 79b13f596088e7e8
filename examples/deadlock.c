/* Two threads each wait for the other to send first. The run ends with a report of what each thread waits on. */
#include <cml.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    cml_chan(int) payments;
    cml_chan(int) goods;
} Market;

static int buy(void *arg)
{
    const Market *market = arg;
    CML_TRY(cml_recv(market->goods, NULL));
    return cml_send(market->payments, 100);
}

static int sell(void *arg)
{
    const Market *market = arg;
    CML_TRY(cml_recv(market->payments, NULL));
    return cml_send(market->goods, 1);
}

static int start_traders(cml_group *group, void *market)
{
    CML_TRY(cml_spawn_with(&(cml_spawn_options){.name = "buyer", .group = group}, buy, market));
    return cml_spawn_with(&(cml_spawn_options){.name = "seller", .group = group}, sell, market);
}

static int trade(void *arg)
{
    (void)arg;
    /* A report identifies a channel by the line that created it. */
    Market market = {
        .payments = cml_own(cml_chan_new(int, 0)),
        .goods = cml_own(cml_chan_new(int, 0)),
    };
    if (!market.payments || !market.goods)
        return -ENOMEM;
    return cml_with_group(CML_TOGETHER, start_traders, &market);
}

int main(void)
{
    const int status = cml_run(trade, NULL, NULL);
    if (status != CML_DEADLOCK) {
        fprintf(stderr, "deadlock: the run returned: %s\n", cml_strerror(status));
        return EXIT_FAILURE;
    }
    puts(cml_run_error());
    return EXIT_SUCCESS;
}
