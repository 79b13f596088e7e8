#include "run/error.h"

#include <stdlib.h>

#include "sched/host.h"

void cml_run_error_set(char *message)
{
    Thread *caller = this_thread();
    free(caller->life.run_error);
    caller->life.run_error = message;
}

const char *cml_run_error(void)
{
    const char *error = this_thread()->life.run_error;
    return error ? error : "";
}
