#include "run/environment.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "debug/trace.h"
#include "run/error.h"
#include "sched/thread.h"

static const char *value_of(const char *variable)
{
    const char *value = secure_getenv(variable);
    return value && *value != '\0' ? value : NULL;
}

__attribute__((format(printf, 1, 2))) static void complain(const char *format, ...)
{
    char words[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(words, sizeof words, format, arguments);
    va_end(arguments);
    cml_make_printable(words);
    (void)fprintf(stderr, "libcml: %s\n", words);
    cml_run_error_set(strdup(words));
}

static int fill_number(uint64_t *number, const char *variable, uint64_t most)
{
    const char *text = *number == 0 ? value_of(variable) : NULL;
    if (!text)
        return CML_OK;
    errno = 0;
    *number = strtoull(text, NULL, 10);
    if (errno == 0 && *number <= most && text[strspn(text, "0123456789")] == '\0')
        return CML_OK;
    complain("%s is \"%.64s\", but must be a whole number from 0 to %" PRIu64, variable, text, most);
    return -EINVAL;
}

int cml_environment_fill(cml_options *options)
{
    uint64_t workers = options->workers;
    CML_TRY(fill_number(&workers, "CML_WORKERS", MOST_WORKERS));
    options->workers = (unsigned)workers;
    return fill_number(&options->seed, "CML_SEED", UINT64_MAX);
}

int cml_environment_open_trace(bool *is_open)
{
    const char *path = value_of("CML_TRACE");
    const int status = path ? cml_trace_open(path) : CML_OK;
    if (status < 0)
        complain("CML_TRACE is \"%.512s\", which cannot be written as a file: %s", path, cml_strerror(status));
    *is_open = path && status == CML_OK;
    return status;
}
