/* R6: how many spares a run gets. The decisions of sched/staffing.c meet simulated jobs, one look each millisecond. */
#include "sched/staffing.h"
#include "support/harness.h"

enum { CORES = 2, MOST_SPARES = 512, MOST = CORES + MOST_SPARES };

typedef enum {
    SLEEPS,   /* each job blocks by itself */
    COMPUTES, /* the jobs share the cores */
    QUEUES, /* one job at a time gets on, and the others block; the latest to come goes first, as with a busy timeout */
} Habit;

typedef struct {
    Habit habit;
    unsigned jobs;
    double length;  /* of a job, in milliseconds */
    unsigned noise; /* the speed changes every 50 ms, by a factor of up to this */
    uint64_t seed;
    unsigned chatter; /* calls at each look, by threads other than the jobs */
    /* The results. */
    unsigned took, peak;
} Scene;

typedef struct {
    Scene *scene;
    Staffing staffing;
    unsigned waiting, busy;
    struct {
        double left;
        cml_time began, stepped_at;
    } workers[MOST];
    cml_time now, lively_at;
    double cpu_time;
} World;

static Load sample(void *arg)
{
    const World *world = arg;
    const unsigned sampled = MIN_OF(world->busy, 4);
    return (Load){sampled, world->scene->habit == COMPUTES ? 0 : sampled, (cml_time)world->cpu_time};
}

static void start_job(World *world, unsigned worker)
{
    world->waiting--;
    world->workers[worker].left = world->scene->length;
    world->workers[worker].began = world->lively_at = world->now;
}

static void add_worker(World *world)
{
    if (world->waiting == 0 || world->busy == MOST)
        return;
    world->workers[world->busy].stepped_at = 0;
    start_job(world, world->busy++);
    world->scene->peak = MAX_OF(world->scene->peak, world->busy);
}

static void do_work(World *world, double speed, Random *random)
{
    if (world->scene->habit == COMPUTES) {
        speed *= (double)MIN_OF(world->busy, CORES) / world->busy;
        world->cpu_time += 1e6 * MIN_OF(world->busy, CORES);
    }
    unsigned holder = random_below(random, world->busy);
    for (unsigned i = 0; i < world->busy; i++)
        if (world->workers[i].left < world->scene->length)
            holder = i;
        else if (world->workers[i].began == world->now - CML_MS(1) && random_below(random, 4) != 0)
            holder = world->workers[holder].left < world->scene->length ? holder : i;
    for (unsigned i = 0; i < world->busy; i++)
        if (world->scene->habit != QUEUES || i == holder)
            world->workers[i].left -= speed;
}

static Survey end_jobs(World *world)
{
    Survey survey = {.now = world->now};
    for (unsigned i = world->busy; i-- > 0;) {
        if (world->workers[i].left > 0)
            continue;
        survey.steps++;
        world->workers[i].stepped_at = world->lively_at = world->now;
        if (world->waiting > 0 && i < world->staffing.quota)
            start_job(world, i);
        else
            world->workers[i] = world->workers[--world->busy];
    }
    for (unsigned i = 0; i < world->busy; i++)
        survey.steppers += world->workers[i].stepped_at > world->staffing.began;
    survey.calls = survey.steps + world->scene->chatter;
    survey.busy = survey.generals = world->busy;
    survey.stall = survey.general_stall = world->now - world->lively_at;
    survey.leaving = survey.stall == 0 ? world->busy - MIN_OF(world->busy, world->staffing.quota) : 0;
    survey.has_tasks = world->waiting > 0;
    return survey;
}

static Scene play(Scene scene)
{
    static World world;
    world = (World){.scene = &scene, .waiting = scene.jobs, .now = CML_SECONDS(1)};
    cml_staffing_init(&world.staffing, CORES, MOST_SPARES, sample, &world);
    Random random = random_from(scene.seed);
    for (double speed = 1; world.waiting + world.busy > 0; scene.took++) {
        while (world.busy < world.staffing.quota && world.waiting > 0)
            add_worker(&world);
        world.now += CML_MS(1);
        if (scene.noise > 0 && scene.took % 50 == 0)
            speed = 1.0 / (1 + random_below(&random, scene.noise));
        do_work(&world, speed, &random);
        const Survey survey = end_jobs(&world);
        if (cml_staffing_review(&world.staffing, &survey) == DUTY_GENERAL)
            add_worker(&world);
    }
    world.scene = NULL;
    return scene;
}

#define EXPECT_AT_MOST(actual, most) EXPECT_EQ(MAX_OF(actual, most), most)

SINGLE_TEST(r6_jobs_that_block_get_spares_quickly)
{
    const Scene few = play((Scene){.habit = SLEEPS, .jobs = 200, .length = 100});
    EXPECT_AT_MOST(few.took, 900);
    const Scene many = play((Scene){.habit = SLEEPS, .jobs = 20000, .length = 5});
    EXPECT_AT_MOST(many.took, 600);
}

SINGLE_TEST(r6_calls_of_other_threads_do_not_hide_what_spares_gain)
{
    const Scene scene = play((Scene){.habit = SLEEPS, .jobs = 20000, .length = 2, .chatter = 10});
    EXPECT_AT_MOST(scene.took, 600);
    EXPECT_EQ(cml_staffing_weigh_calls(1000, 1), 1);
    EXPECT_EQ(cml_staffing_weigh_calls(10, 100), 10);
}

SINGLE_TEST(r6_quota_climbs_from_the_number_of_workers_that_block_in_urgent_threads)
{
    enum { STAND_INS = 14 };
    World *world = &(World){.scene = &(Scene){.habit = SLEEPS}, .busy = CORES + STAND_INS};
    cml_staffing_init(&world->staffing, CORES, MOST_SPARES, sample, world);
    Survey survey = {.now = CML_SECONDS(1), .busy = world->busy, .stand_ins = STAND_INS, .has_tasks = true};
    survey.generals = survey.steppers = survey.steps = survey.calls = CORES;
    for (; world->staffing.quota == CORES; survey.now += CML_MS(1))
        cml_staffing_review(&world->staffing, &survey);
    EXPECT_EQ(world->staffing.quota, 2 * world->busy);
}

SINGLE_TEST(r6_jobs_that_stay_blocked_all_get_to_start)
{
    const Scene scene = play((Scene){.habit = SLEEPS, .jobs = 300, .length = 1000});
    EXPECT_EQ(scene.peak, 300);
}

SINGLE_TEST(r6_jobs_that_compute_get_few_spares)
{
    const Scene brief = play((Scene){.habit = COMPUTES, .jobs = 2000, .length = 1});
    EXPECT_EQ(brief.peak, CORES);
    for (unsigned length = 3; length <= 300; length *= 3) {
        const Scene scene = play((Scene){.habit = COMPUTES, .jobs = 500, .length = length});
        EXPECT_AT_MOST(scene.peak, 16);
    }
}

SINGLE_TEST(r6_jobs_that_queue_for_one_lock_get_few_spares)
{
    for (uint64_t seed = 1; seed <= 20; seed++) {
        const Scene steady = play((Scene){.habit = QUEUES, .jobs = 2000, .length = (double)seed, .seed = seed});
        EXPECT_AT_MOST(steady.peak, 16);
        const Scene noisy = play((Scene){.habit = QUEUES, .jobs = 2000, .length = 1, .noise = 8, .seed = seed});
        EXPECT_AT_MOST(noisy.peak, 32);
    }
}

SINGLE_TEST(r6_urgent_threads_get_a_spare_at_the_first_look_that_finds_all_stuck)
{
    Staffing staffing;
    cml_staffing_init(&staffing, CORES, MOST_SPARES, NULL, NULL);
    Survey survey = {.now = CML_SECONDS(1), .general_stall = CML_MS(1), .busy = CORES, .has_urgent = true};
    EXPECT_EQ(cml_staffing_review(&staffing, &survey), DUTY_OVER);
    survey.stall = CML_MS(1);
    EXPECT_EQ(cml_staffing_review(&staffing, &survey), DUTY_URGENT);
    survey.has_urgent = false;
    EXPECT_EQ(cml_staffing_review(&staffing, &survey), DUTY_OVER);
}
