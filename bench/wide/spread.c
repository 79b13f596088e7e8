/* Programs with work for several cores, where more workers should give a lower figure; green threads that talk to
 * pthreads; and far more workers than cores. */
#include "crew.h"
#include "work.h"

enum { FIXED_WIDTH = 8, SERVERS = 2 };

static double play_rallies(int64_t pairs, int64_t rounds, bool green_servers, bool green_answerers)
{
    struct rally *rallies = allocated(calloc((size_t)pairs, sizeof *rallies));
    struct crew servers = crew_new(green_servers);
    struct crew answerers = crew_new(green_answerers);
    double start = wall_ns();
    for (int64_t i = 0; i < pairs; i++) {
        rallies[i] = rally_new(rounds);
        crew_start(&answerers, rally_answer, &rallies[i]);
        crew_start(&servers, rally_serve, &rallies[i]);
    }
    crew_join(&servers);
    double figure = ns_per(start, pairs * rounds);
    crew_join(&answerers);
    for (int64_t i = 0; i < pairs; i++)
        rally_free(&rallies[i]);
    free(rallies);
    return figure;
}

static double one_pair(const struct trial *trial)
{
    return play_rallies(1, trial->rounds, trial->green, trial->green);
}

static double many_pairs(const struct trial *trial)
{
    return play_rallies(trial->size, trial->rounds, trial->green, trial->green);
}

static double some_pairs(const struct trial *trial)
{
    return play_rallies(FIXED_WIDTH, trial->rounds, true, true);
}

static double mixed_pair(const struct trial *trial)
{
    return play_rallies(1, trial->rounds, true, false);
}

struct stage {
    int_chan in, out; /* the first stage has no in */
    int64_t items, microseconds;
};

static int run_stage(void *arg)
{
    const struct stage *stage = arg;
    for (int64_t item = 1; item <= stage->items; item++) {
        int64_t value = item;
        if (stage->in)
            must(cml_recv(stage->in, &value));
        must(cml_send(stage->out, work(value, stage->microseconds)));
    }
    return CML_OK;
}

static double pipeline(const struct trial *trial, int64_t microseconds)
{
    struct stage *stages = allocated(calloc((size_t)trial->size, sizeof *stages));
    struct crew crew = crew_new(trial->green);
    /* Enough items that filling and draining the pipeline is a small part. */
    int64_t items = trial->rounds + 4 * trial->size;
    int_chan end = NULL;
    double start = wall_ns();
    for (int64_t i = 0; i < trial->size; i++) {
        stages[i] = (struct stage){end, int_chan_new(0), items, microseconds};
        end = stages[i].out;
        crew_start(&crew, run_stage, &stages[i]);
    }
    int64_t all = 0;
    for (int64_t item = 0; item < items; item++) {
        int64_t value;
        must(cml_recv(end, &value));
        all ^= value;
    }
    double figure = ns_per(start, items * trial->size);
    check(all, work(xor_up_to(items), microseconds * trial->size));
    crew_join(&crew);
    for (int64_t i = 0; i < trial->size; i++)
        cml_release(stages[i].out);
    free(stages);
    return figure;
}

static double light_pipeline(const struct trial *trial)
{
    return pipeline(trial, 1);
}

static double heavy_pipeline(const struct trial *trial)
{
    return pipeline(trial, 20);
}

struct task {
    int64_t value, microseconds;
};

static int run_task(void *arg)
{
    struct task *task = arg;
    task->value = work(task->value, task->microseconds);
    return CML_OK;
}

/* Each round is a phase: start the tasks, and wait for them all. */
static double fork_join(int64_t phases, int64_t width, int64_t microseconds)
{
    struct task *tasks = allocated(calloc((size_t)width, sizeof *tasks));
    cml_group *group = allocated(cml_group_new(CML_TOGETHER));
    int64_t want = work(xor_up_to(width), microseconds);
    double start = wall_ns();
    for (int64_t phase = 0; phase < phases; phase++) {
        for (int64_t i = 0; i < width; i++) {
            tasks[i] = (struct task){i + 1, microseconds};
            must(cml_group_spawn(group, run_task, &tasks[i]));
        }
        must(cml_group_wait(group));
        int64_t all = 0;
        for (int64_t i = 0; i < width; i++)
            all ^= tasks[i].value;
        check(all, want);
    }
    cml_release(group);
    free(tasks);
    return ns_per(start, phases * width);
}

static double light_phases(const struct trial *trial)
{
    return fork_join(trial->rounds, trial->size, 1);
}

static double heavy_phases(const struct trial *trial)
{
    return fork_join(trial->rounds, trial->size, 20);
}

static double some_phases(const struct trial *trial)
{
    return fork_join(trial->rounds, FIXED_WIDTH, 20);
}

struct request {
    int64_t value;
    int_chan reply; /* the client frees it once the reply has come */
};

struct service {
    cml_chan(struct request) requests;
    int64_t calls, microseconds;
};

static int serve(void *arg)
{
    const struct service *service = arg;
    struct request request;
    while (cml_recv(service->requests, &request) == CML_OK)
        must(cml_send(request.reply, work(request.value, service->microseconds)));
    return CML_OK;
}

static int make_calls(void *arg)
{
    const struct service *service = arg;
    int64_t all = 0;
    for (int64_t call = 1; call <= service->calls; call++) {
        struct request request = {call, int_chan_new(0)};
        int64_t answer;
        must(cml_send(service->requests, request));
        must(cml_recv(request.reply, &answer));
        cml_release(request.reply);
        all ^= answer;
    }
    check(all, work(xor_up_to(service->calls), service->microseconds));
    return CML_OK;
}

static double request_reply(const struct trial *trial, bool green_clients, int64_t microseconds)
{
    struct service service = {allocated(cml_chan_new(struct request, 0)), trial->rounds, microseconds};
    struct crew servers = crew_new(trial->green);
    struct crew clients = crew_new(green_clients);
    double start = wall_ns();
    for (int i = 0; i < SERVERS; i++)
        crew_start(&servers, serve, &service);
    for (int64_t i = 0; i < trial->size; i++)
        crew_start(&clients, make_calls, &service);
    crew_join(&clients);
    double figure = ns_per(start, trial->rounds * trial->size);
    must(cml_close(service.requests));
    crew_join(&servers);
    cml_release(service.requests);
    return figure;
}

static double bare_requests(const struct trial *trial)
{
    return request_reply(trial, trial->green, 0);
}

static double heavy_requests(const struct trial *trial)
{
    return request_reply(trial, trial->green, 20);
}

static double requests_from_pthreads(const struct trial *trial)
{
    return request_reply(trial, false, 0);
}

/* The calling green thread plays one end, and a pthread the other. */
static double mixed_stream(const struct trial *trial, cml_fn *green_end, cml_fn *pthread_end)
{
    struct stream stream = {int_chan_new(1024), trial->rounds};
    struct crew crew = crew_new(false);
    double start = wall_ns();
    crew_start(&crew, pthread_end, &stream);
    green_end(&stream);
    crew_join(&crew);
    cml_release(stream.values);
    return ns_per(start, trial->rounds);
}

static double stream_to_pthread(const struct trial *trial)
{
    return mixed_stream(trial, stream_send, stream_recv);
}

static double stream_from_pthread(const struct trial *trial)
{
    return mixed_stream(trial, stream_recv, stream_send);
}

const struct shape spread_shapes[] = {
    {"spread/one-pair", "round trip", one_pair, ANYWHERE, .settles = true},
    {"spread/pairs", "round trip", many_pairs, ANYWHERE, {4}, .settles = true},
    {"spread/pipeline-1us", "item and stage", light_pipeline, ANYWHERE, {4}, .settles = true},
    {"spread/pipeline-20us", "item and stage", heavy_pipeline, ANYWHERE, {2}, .settles = true},
    {"spread/fork-join-1us", "task", light_phases, IN_A_RUN, {8}, .settles = true},
    {"spread/fork-join-20us", "task", heavy_phases, IN_A_RUN, {8}, .settles = true},
    {"spread/request-reply", "request", bare_requests, ANYWHERE, {4}, .settles = true},
    {"spread/request-reply-20us", "request", heavy_requests, ANYWHERE, {4}, .settles = true},
    {"mixed/pingpong", "round trip", mixed_pair, IN_A_RUN, .settles = true},
    {"mixed/stream-to-pthread", "message", stream_to_pthread, IN_A_RUN, .settles = true},
    {"mixed/stream-from-pthread", "message", stream_from_pthread, IN_A_RUN, .settles = true},
    {"mixed/pthread-clients", "request", requests_from_pthreads, IN_A_RUN, {2}, .settles = true},
    {"workers/one-pair", "round trip", one_pair, MANY_WORKERS, {8, 64}, .size_is_workers = true, .settles = true},
    {"workers/8-pairs", "round trip", some_pairs, MANY_WORKERS, {8, 64}, .size_is_workers = true, .settles = true},
    {"workers/fork-join-20us", "task", some_phases, MANY_WORKERS, {8, 64}, .size_is_workers = true, .settles = true},
    {0},
};
