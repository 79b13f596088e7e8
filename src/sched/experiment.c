#include "sched/experiment.h"

/* A trial that fails loses up to a millisecond, so failures become rare quickly. */
#define SHORTEST_INTERVAL CML_MS(16)
#define LONGEST_INTERVAL CML_MS(256)

#define STEADY 1.25  /* the largest ratio between two looks' rates that allows a trial */
#define GAIN 1.08    /* more than the noise between looks */
#define HOPELESS 0.8 /* a trial ends at its first look if the rate falls below this share */
#define CHANGED 1.6  /* a rate that changes by this factor means a different workload */

enum {
    TRIAL_LOOKS = 3, /* the first look only gives the threads time to move */
    /* Nanoseconds between calls, over all subjects together. Outside this range the usual grain is right. */
    CLOSEST_CALLS = 15,
    FURTHEST_CALLS = 150,
    SHORTEST_TURN = 300, /* nanoseconds; moving a thread to another core costs about as much */
};

static bool are_within(double one, double other, double factor)
{
    return one <= other * factor && other <= one * factor;
}

static void put_off(Experiment *experiment, cml_time now)
{
    experiment->interval = MIN_OF(MAX_OF(4 * experiment->interval, SHORTEST_INTERVAL), LONGEST_INTERVAL);
    experiment->next_at = now + experiment->interval;
}

static void judge(Experiment *experiment, double rate, double mean, cml_time now)
{
    const bool is_hopeless = rate < experiment->baseline * (experiment->looks == 1 ? HOPELESS : 1);
    if (experiment->looks++ < TRIAL_LOOKS && !is_hopeless)
        return;
    experiment->looks = 0;
    /* Threads that were spread in vain are slow enough to stay spread under the usual grain, so gather them. */
    if (is_hopeless || mean < experiment->baseline * GAIN)
        experiment->grain = experiment->grain == GRAIN_FINE ? GRAIN_COARSE : experiment->former;
    else
        experiment->baseline = mean;
    put_off(experiment, now);
}

/* Returns the grain that would spread or gather the threads, or else the present grain. */
static Grain alternative(Grain present, const Reading *reading, cml_time elapsed)
{
    if (present != GRAIN_FINE && reading->idle > 0 && reading->has_tasks &&
        reading->switches * SHORTEST_TURN < (uint64_t)elapsed)
        return GRAIN_FINE;
    return reading->busy > 1 && reading->is_entangled ? GRAIN_COARSE : present;
}

static void begin_trial(Experiment *experiment, Grain grain, double baseline)
{
    if (grain == experiment->grain)
        return;
    experiment->former = experiment->grain;
    experiment->grain = grain;
    experiment->baseline = baseline;
    experiment->looks = 1;
}

Grain cml_experiment_step(Experiment *experiment, const Reading *reading, cml_time now, cml_time elapsed)
{
    const double rate = (double)reading->calls / (double)MAX_OF(elapsed, 1);
    const double mean = (rate + experiment->rate) / 2;
    const bool is_steady = are_within(rate, experiment->rate, STEADY);
    experiment->rate = rate;
    if (experiment->looks > 0) {
        judge(experiment, rate, mean, now);
    } else if (experiment->grain != GRAIN_USUAL &&
               (reading->has_new_threads || !are_within(mean, experiment->baseline, CHANGED))) {
        experiment->grain = GRAIN_USUAL;
        experiment->interval = 0;
        experiment->next_at = MIN_OF(experiment->next_at, now + SHORTEST_INTERVAL);
    } else if (now >= experiment->next_at && is_steady && mean * CLOSEST_CALLS < 1 && mean * FURTHEST_CALLS > 1) {
        begin_trial(experiment, alternative(experiment->grain, reading, elapsed), mean);
    }
    return experiment->grain;
}
