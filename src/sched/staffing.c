#include "sched/staffing.h"

/* With this wait, jobs of t ms that timers or descriptors start use about 2t OS threads, and the crew can grow by 30
 * stuck workers in 0.1 s. */
#define URGENT_WAIT_PER_WORKER CML_US(250)

#define SHORTEST_TASK_WAIT CML_MS(4)  /* jobs that end sooner are better off waiting for a worker */
#define LONGEST_TASK_WAIT CML_MS(250) /* threads that spin for each other all get to run in the end */
#define SHORTEST_PHASE CML_MS(10)     /* long enough to average out the kernel's scheduling */
#define LONGEST_PHASE CML_SECONDS(1)  /* most workers may be blocked for good */
#define LONGEST_USUAL_STALL \
    CML_MS(250)                     /* threads that have all been blocked for longer may be waiting for each other */
#define RELAXING_PERIOD CML_MS(100) /* spares outlast the gaps in a steady flow of requests */
#define PAYING_SHARE 0.4 /* a phase may miss a quarter of the steps, and so half of the gain from a doubling */
#define CORE_GAIN 0.6    /* a change succeeds if it puts this much more of a core to use */

enum {
    FEWEST_STEPS = 8,  /* in a phase; fewer would be mostly noise */
    HOLDS = 6,         /* phases at a quota that has won a trial, so that most time is spent at that quota */
    STEADY_STREAK = 4, /* looks; a burst of calls between two long jobs is over sooner */
    STALL_MEMORY = 8,  /* each shorter stall reduces the usual stall by an eighth */
};

void cml_staffing_init(Staffing *staffing, unsigned workers, unsigned most_spares, Load (*sample)(void *arg), void *arg)
{
    *staffing = (Staffing){
        .fewest = workers, .most = workers + most_spares, .sample = sample, .sample_arg = arg, .quota = workers};
}

cml_time cml_staffing_urgent_wait(unsigned busy)
{
    return MAX_OF(busy, 1) * URGENT_WAIT_PER_WORKER;
}

/* A burst counts as one call. Otherwise a heartbeat or a loop of spawns would outweigh all the long jobs that end. */
unsigned cml_staffing_weigh_calls(uint64_t calls, uint64_t streak)
{
    return streak >= STEADY_STREAK ? (unsigned)MIN_OF(calls, CRAWL) : streak > 0;
}

static cml_time task_wait(const Staffing *staffing, const Survey *survey)
{
    const unsigned extras = survey->generals - MIN_OF(survey->generals, staffing->fewest);
    return MIN_OF(SHORTEST_TASK_WAIT << MIN_OF(extras, 16), LONGEST_TASK_WAIT);
}

static void set_quota(Staffing *staffing, unsigned quota)
{
    staffing->quota = MIN_OF(MAX_OF(quota, staffing->fewest), staffing->most);
}

/* No task waits, so there is nothing to measure. */
static void relax(Staffing *staffing, const Survey *survey)
{
    staffing->began = 0;
    if (survey->now - staffing->relaxed_at < RELAXING_PERIOD)
        return;
    staffing->relaxed_at = survey->now;
    set_quota(staffing, staffing->quota - MIN_OF(survey->idle_generals / 2 + 1, staffing->quota));
}

/* Whether to add a worker because all workers are blocked, which leaves no progress to measure. A stall no longer than
 * recent stalls does not count. */
static bool has_stalled(Staffing *staffing, const Survey *survey)
{
    const cml_time stall = survey->now - staffing->stepped_at;
    if (survey->steps > 0) {
        const cml_time faded = staffing->usual_stall - staffing->usual_stall / STALL_MEMORY;
        staffing->usual_stall = MIN_OF(MAX_OF(faded, stall), LONGEST_USUAL_STALL);
        staffing->stepped_at = survey->now;
        /* The first steps may be those of the thread that is still spawning the tasks. */
        staffing->has_stepped |= survey->now - staffing->began >= SHORTEST_TASK_WAIT;
        return false;
    }
    const bool is_hopeless = stall > (staffing->has_stepped ? 2 * LONGEST_PHASE : LONGEST_USUAL_STALL);
    if (stall < MAX_OF(SHORTEST_PHASE, 2 * staffing->usual_stall) ||
        (!is_hopeless && survey->now - staffing->grew_at < SHORTEST_PHASE))
        return false;
    staffing->grew_at = survey->now;
    return staffing->sample(staffing->sample_arg).blocked > 0;
}

/* Whether the added workers brought a fair share of the possible gain. That gain is measured in steps, since many calls
 * may come from threads that more workers do not speed up, such as heartbeats. */
static bool more_pays(const Outcome *fewer, const Outcome *more)
{
    const double possible_gain = fewer->step_rate / fewer->quota * MAX_OF((double)more->size - fewer->size, 1);
    return more->call_rate - fewer->call_rate >= PAYING_SHARE * possible_gain ||
           more->cores_used >= fewer->cores_used + CORE_GAIN;
}

static void change_quota(Staffing *staffing, const Outcome *outcome, const Load *load)
{
    const unsigned quota = outcome->quota;
    if (load->blocked == 0 || staffing->quota == staffing->fewest)
        staffing->climbs = load->blocked > 0;
    const unsigned size = outcome->size;
    set_quota(staffing, staffing->climbs ? size + MAX_OF(size * load->blocked / load->sampled, 1) : quota / 2);
    staffing->is_settling = staffing->quota != quota;
    staffing->is_trial = staffing->is_settling && load->blocked > 0;
    staffing->before = *outcome;
}

/* The first phases have few steps, and a wrong verdict would cost many more steps. So the first trial that fails is
 * repeated. */
static void undo_trial(Staffing *staffing)
{
    staffing->quota = staffing->before.quota;
    staffing->is_trial = false;
    if (staffing->has_failed) {
        staffing->climbs = !staffing->climbs;
        staffing->holds = HOLDS;
    } else {
        staffing->has_failed = staffing->is_settling = true;
    }
}

static void end_phase(Staffing *staffing, const Outcome *outcome, const Load *load)
{
    const Outcome *before = &staffing->before;
    if (staffing->is_settling) {
        staffing->is_settling = false;
    } else if (staffing->is_trial && (staffing->climbs ? !more_pays(before, outcome) : more_pays(outcome, before))) {
        undo_trial(staffing);
    } else if (staffing->holds > 0) {
        staffing->holds--;
    } else {
        change_quota(staffing, outcome, load);
    }
}

static void begin_climb(Staffing *staffing, cml_time now)
{
    staffing->began = staffing->stepped_at = now;
    staffing->cpu_time = 0;
    staffing->steps = staffing->calls = staffing->holds = 0;
    staffing->is_trial = staffing->is_settling = staffing->has_stepped = staffing->has_failed = false;
    staffing->usual_stall = 0;
    staffing->climbs = true;
}

/* A phase lasts until most workers have made a step. So if some workers starve, phases are long and growth is
 * slow. */
static void climb(Staffing *staffing, const Survey *survey)
{
    staffing->relaxed_at = survey->now;
    staffing->steps += survey->steps;
    staffing->calls += survey->calls;
    const cml_time elapsed = survey->now - staffing->began;
    if (elapsed < SHORTEST_PHASE || staffing->steps < FEWEST_STEPS ||
        (elapsed < LONGEST_PHASE && 4 * survey->steppers < 3 * survey->generals))
        return;
    const Load load = staffing->sample(staffing->sample_arg);
    const unsigned quota = MAX_OF(staffing->quota, survey->generals - survey->leaving);
    /* When urgent threads block, a higher quota at first only replaces their stand-ins, and gets no more done. */
    const unsigned stand_ins = load.blocked > 0 ? survey->stand_ins : 0;
    /* The first phase has no starting CPU time, and so counts as having used every core. */
    const Outcome outcome = {.quota = quota,
                             .size = quota + stand_ins,
                             .step_rate = (double)staffing->steps / (double)elapsed,
                             .call_rate = (double)staffing->calls / (double)elapsed,
                             .cores_used = (double)(load.cpu_time - staffing->cpu_time) / (double)elapsed};
    end_phase(staffing, &outcome, &load);
    staffing->began = survey->now;
    staffing->cpu_time = load.cpu_time;
    staffing->steps = staffing->calls = 0;
}

Duty cml_staffing_review(Staffing *staffing, const Survey *survey)
{
    if (survey->has_tasks && survey->idle_generals == 0) {
        if (staffing->began == 0)
            begin_climb(staffing, survey->now);
        climb(staffing, survey);
        if (has_stalled(staffing, survey)) {
            /* Before the first step, raising the quota is the best guess. Later, a spare only covers the stall. */
            if (staffing->has_stepped)
                return DUTY_GENERAL;
            set_quota(staffing, MAX_OF(staffing->quota, survey->busy) + 1);
        }
    } else {
        relax(staffing, survey);
    }
    if (survey->has_tasks &&
        MIN_OF(survey->general_stall, survey->now - staffing->granted_at) >= task_wait(staffing, survey)) {
        staffing->granted_at = survey->now;
        return DUTY_GENERAL;
    }
    return survey->has_urgent && survey->stall >= cml_staffing_urgent_wait(survey->busy) ? DUTY_URGENT : DUTY_OVER;
}
