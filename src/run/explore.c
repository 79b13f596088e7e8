/* Running a test under many schedules, until some schedule breaks the test. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/options.h"
#include "debug/observer.h"
#include "os/signals.h"
#include "run/environment.h"
#include "thread/run_state.h"

/* Safe in a signal handler. */
static void print_seed(uint64_t seed)
{
    char digits[sizeof "18446744073709551615"] = "";
    char *first = digits + sizeof digits - 1;
    for (; seed > 0; seed /= 10)
        *--first = (char)('0' + seed % 10);
    char line[128];
    const char *end = stpcpy(stpcpy(stpcpy(line, "libcml: replay this schedule with CML_SEED="), first), "\n");
    (void)!write(STDERR_FILENO, line, (size_t)(end - line));
}

/* Prints the seed on SIGABRT, since a failed assert never lets its run return. Every explorer receives the signal, but
 * only the first prints. */
static void on_abort(SignalListener *listener, int number)
{
    (void)listener;
    (void)number;
    static _Atomic uint64_t printed_seed;
    const Host *host = host_if_any();
    if (host && host->worker && host->worker->observer && host->worker->observer->shuffles &&
        atomic_exchange(&printed_seed, host->scheduler->seed) != host->scheduler->seed)
        print_seed(host->scheduler->seed);
}

typedef struct {
    cml_fn *fn;
    void *arg;
    bool has_started;
} Schedule;

static int start_schedule(void *arg)
{
    Schedule *schedule = arg;
    schedule->has_started = true;
    return schedule->fn(schedule->arg);
}

static int try_schedule(cml_fn *fn, void *arg, const cml_options *options)
{
    Schedule schedule = {fn, arg, false};
    const int status = cml_run(start_schedule, &schedule, options);
    if (status < 0 && schedule.has_started) {
        (void)fprintf(stderr, "libcml: schedule %" PRIu64 " gave: %s\n", options->seed,
                      status == CML_DEADLOCK ? cml_run_error() : cml_strerror(status));
        print_seed(options->seed);
    }
    return MIN_OF(status, CML_OK);
}

int cml_explore_raw(cml_fn *fn, void *arg, unsigned schedules, const cml_options *options, size_t options_size)
{
    cml_options known;
    if (!fn || schedules == 0 || !read_options(&known, sizeof known, options, options_size))
        return -EINVAL;
    known.workers = 1;
    known.virtual_time = known.shuffled = true;
    CML_TRY(cml_environment_fill(&known));
    const uint64_t replayed = known.seed;

    SignalListener witness = {.wanted = signal_bit(SIGABRT), .hear = on_abort, .is_witness = true};
    CML_TRY(cml_signal_listen(&witness));
    int status = CML_OK;
    for (unsigned done = 0; done < (replayed != 0 ? 1 : schedules) && status == CML_OK; done++) {
        known.seed = replayed != 0 ? replayed : done + 1;
        status = try_schedule(fn, arg, &known);
    }
    cml_signal_unlisten(&witness);
    return status;
}
