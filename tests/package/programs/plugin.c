/* What loader.c loads: it brings libcml into the process. */
#include <cml.h>

int plugin_work(void);

static int send_seven(void *arg)
{
    cml_chan(int) numbers = arg;
    CML_TRY(cml_sleep(CML_MS(1)));
    return cml_send(numbers, 7);
}

static int receive(void *arg)
{
    cml_chan(int) numbers = arg;
    int number = 0;
    CML_TRY(cml_spawn(send_seven, numbers));
    CML_TRY(cml_recv(numbers, &number));
    return number;
}

int plugin_work(void)
{
    cml_chan(int) numbers = cml_chan_new(int, 0);
    const int result = cml_run(receive, numbers, &(cml_options){.workers = 2});
    cml_release(numbers);
    return result;
}
