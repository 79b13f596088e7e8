#include "measure.h"

#include "crew.h"

#include <math.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SETTLING_FACTOR = 5, MAX_STEP = 20, TIME_LIMIT_SECONDS = 60 };

struct job {
    const struct cell *cell;
    double *figure; /* shared with the parent process */
};

static double median_of_three(double a, double b, double c)
{
    return fmax(fmin(a, b), fmin(fmax(a, b), c));
}

/* Raises the trial's rounds until it lasts long enough, and returns the figure of that trial. */
static double lengthen(const struct shape *shape, struct trial *trial, double wanted_ns)
{
    for (;;) {
        double start = wall_ns();
        double figure = shape->run(trial);
        double elapsed = wall_ns() - start;
        if (elapsed >= 0.7 * wanted_ns)
            return figure;
        trial->rounds = (int64_t)ceil((double)trial->rounds * fmin(wanted_ns / elapsed, MAX_STEP));
    }
}

/* Copies of one trial that start together. Each copy makes objects of its own. */
struct race {
    const struct shape *shape;
    const struct trial *trial;
    atomic_int absent; /* how many copies have yet to start */
    double start;      /* written by the last copy to start, and read after the join */
};

static int run_copy(void *arg)
{
    struct race *race = arg;
    if (--race->absent == 0)
        race->start = wall_ns();
    while (race->absent > 0) {
        /* Holding this worker makes the other copy start on another worker. */
    }
    race->shape->run(race->trial);
    return CML_OK;
}

/* Returns the time until that many copies of the trial have all ended. */
static double time_copies(const struct shape *shape, const struct trial *trial, int copies)
{
    struct race race = {.shape = shape, .trial = trial, .absent = copies};
    struct crew crew = crew_new(true);
    for (int i = 0; i < copies; i++)
        crew_start(&crew, run_copy, &race);
    crew_join(&crew);
    return wall_ns() - race.start;
}

/* Returns the rate of two copies over the rate of one. */
static double twin_gain(const struct shape *shape, const struct trial *trial)
{
    double alone = time_copies(shape, trial, 1);
    return 2 * alone / time_copies(shape, trial, 2);
}

static int run_trials(void *arg)
{
    const struct job *job = arg;
    const struct shape *shape = job->cell->shape;
    struct trial trial = {.green = job->cell->setting != PTHREADS, .size = job->cell->size, .rounds = 1};
    if (shape->rounds > 0) {
        trial.rounds = shape->rounds;
        *job->figure = shape->run(&trial);
        return CML_OK;
    }
    shape->run(&trial); /* touches the stacks and the heap */
    const bool as_twins = job->cell->setting == TWINS;
    double first = lengthen(shape, &trial, job->cell->trial_ns * (shape->settles || as_twins ? SETTLING_FACTOR : 1));
    if (as_twins)
        *job->figure = median_of_three(twin_gain(shape, &trial), twin_gain(shape, &trial), twin_gain(shape, &trial));
    else
        *job->figure = median_of_three(first, shape->run(&trial), shape->run(&trial));
    return CML_OK;
}

static void run_in_setting(struct job *job)
{
    const struct cell *cell = job->cell;
    if (cell->setting == PTHREADS) {
        /* On a second thread: glibc skips atomics while a process has only one. */
        struct crew crew = crew_new(false);
        crew_start(&crew, run_trials, job);
        crew_join(&crew);
        return;
    }
    unsigned many = cell->shape->size_is_workers ? (unsigned)cell->size : cell->workers;
    if (cell->setting == TWINS && many < 2)
        return;
    int status = cml_run(run_trials, job, &(cml_options){.workers = cell->setting == ONE_WORKER ? 1 : many});
    if (status < 0)
        fputs(cml_run_error(), stderr);
    must(status);
}

static void tell_failure(const struct cell *cell, int wait_status)
{
    const char *why = "failed";
    if (WIFSIGNALED(wait_status))
        why = WTERMSIG(wait_status) == SIGALRM ? "passed the time limit" : strsignal(WTERMSIG(wait_status));
    fprintf(stderr, "%s at size %" PRId64 ": %s\n", cell->shape->name, cell->size, why);
}

double measure(const struct cell *cell)
{
    double *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        die("out of memory");
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        alarm(TIME_LIMIT_SECONDS);
        run_in_setting(&(struct job){cell, shared});
        _Exit(EXIT_SUCCESS);
    }
    int wait_status = 0;
    if (child < 0 || waitpid(child, &wait_status, 0) < 0)
        die("cannot run a child process");
    double figure = *shared;
    munmap(shared, sizeof *shared);
    if (wait_status == 0)
        return figure;
    tell_failure(cell, wait_status);
    return -1;
}
