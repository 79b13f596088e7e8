/* Choices by their width and their depth. */
#include "crew.h"

/* As many channels as the trial's size, and an event for receiving from each. */
struct fan {
    const struct trial *trial;
    size_t width;
    int_chan *channels;
    cml_event *events;
    int64_t value;
};

static int recv_in_branch(void *channel)
{
    return cml_recv((int_chan)channel, NULL);
}

/* How a shape uses its fan. */
struct use {
    void (*step)(struct fan *fan, size_t turn); /* one round; turn goes round the channels */
    cml_fn *partner;
    size_t capacity;
    bool full, branches;
};

static void fan_open(struct fan *fan, const struct trial *trial, struct use use)
{
    *fan = (struct fan){.trial = trial, .width = (size_t)trial->size};
    fan->channels = allocated(calloc(fan->width, sizeof *fan->channels));
    fan->events = allocated(calloc(fan->width, sizeof *fan->events));
    for (size_t i = 0; i < fan->width; i++) {
        int_chan channel = fan->channels[i] = int_chan_new(use.capacity);
        if (use.full)
            must(cml_send(channel, 1));
        fan->events[i] = use.branches ? cml_branch(recv_in_branch, channel) : cml_on_recv(channel, &fan->value);
    }
}

static void fan_free(struct fan *fan)
{
    for (size_t i = 0; i < fan->width; i++)
        cml_release(fan->channels[i]);
    free(fan->channels);
    free(fan->events);
}

static double time_fan(const struct trial *trial, struct use use)
{
    struct fan fan;
    fan_open(&fan, trial, use);
    struct crew crew = crew_new(trial->green);
    if (use.partner)
        crew_start(&crew, use.partner, &fan);
    double start = wall_ns();
    size_t turn = 0;
    for (int64_t round = 0; round < trial->rounds; round++) {
        use.step(&fan, turn);
        turn = turn + 1 < fan.width ? turn + 1 : 0;
    }
    double figure = ns_per(start, trial->rounds);
    crew_join(&crew);
    fan_free(&fan);
    return figure;
}

static int choose_from(const struct fan *fan)
{
    cml_choice choice = cml_choose_n(fan->events, fan->width);
    must(choice.result);
    return choice.index;
}

static void choose_turn(struct fan *fan, size_t turn)
{
    check(choose_from(fan), (int64_t)turn);
}

static void fill_and_choose(struct fan *fan, size_t turn)
{
    must(cml_send(fan->channels[turn], 1));
    choose_turn(fan, turn);
}

static void choose_and_refill(struct fan *fan, size_t turn)
{
    (void)turn;
    must(cml_send(fan->channels[choose_from(fan)], 1));
}

static void try_in_vain(struct fan *fan, size_t turn)
{
    (void)turn;
    check(cml_try_choose_n(fan->events, fan->width).result, CML_AGAIN);
}

/* Waiting for an answer, and then yielding, lets the chooser come back first and find nothing ready. */
static int send_in_turn(void *arg)
{
    const struct fan *fan = arg;
    for (int64_t round = 0; round < fan->trial->rounds; round++) {
        int_chan channel = fan->channels[round % fan->trial->size];
        must(cml_send(channel, 1));
        must(cml_recv(channel, NULL));
        must(cml_yield());
    }
    return CML_OK;
}

static void choose_and_answer(struct fan *fan, size_t turn)
{
    choose_turn(fan, turn);
    must(cml_send(fan->channels[turn], 1));
}

static double one_ready(const struct trial *trial)
{
    return time_fan(trial, (struct use){fill_and_choose, .capacity = 1});
}

static double all_ready(const struct trial *trial)
{
    return time_fan(trial, (struct use){choose_and_refill, .capacity = 1, .full = true});
}

static double none_ready(const struct trial *trial)
{
    return time_fan(trial, (struct use){.step = try_in_vain});
}

static double blocking(const struct trial *trial)
{
    return time_fan(trial, (struct use){choose_and_answer, .partner = send_in_turn});
}

static double branches(const struct trial *trial)
{
    return time_fan(trial, (struct use){fill_and_choose, .capacity = 1, .branches = true});
}

/* A branch that makes a nack, and then chooses between never and the next level. The last level only waits. */
struct level {
    int64_t remaining;
    cml_nack **nacks; /* where this level's goes, and after it those below */
    cml_event innermost;
};

static int descend(void *arg)
{
    const struct level *level = arg;
    level->nacks[0] = allocated(cml_nack_new());
    if (level->remaining == 1)
        return (int)cml_sync(level->innermost);
    struct level next = {level->remaining - 1, level->nacks + 1, level->innermost};
    return (int)cml_choose(cml_never(), cml_branch(descend, &next)).result;
}

static double nested(const struct trial *trial, bool wins)
{
    cml_nack **nacks = allocated(calloc((size_t)trial->size, sizeof *nacks));
    struct level top = {trial->size, nacks, wins ? cml_always() : cml_never()};
    cml_event rival = wins ? cml_never() : cml_always();
    double start = wall_ns();
    for (int64_t round = 0; round < trial->rounds; round++) {
        check(cml_choose(rival, cml_branch(descend, &top)).index, wins);
        for (int64_t i = 0; i < trial->size; i++) {
            check(cml_try_choose(cml_on_nack(nacks[i])).result, wins ? CML_AGAIN : CML_OK);
            cml_release(nacks[i]);
        }
    }
    free(nacks);
    return ns_per(start, trial->rounds * trial->size);
}

static double nested_winner(const struct trial *trial)
{
    return nested(trial, true);
}

static double nested_loser(const struct trial *trial)
{
    return nested(trial, false);
}

/* The classic use of a nack: a client withdraws a request that a server has begun on. */
typedef cml_chan(cml_nack *) nack_chan;

static int await_withdrawals(void *arg)
{
    cml_nack *nack;
    while (cml_recv((nack_chan)arg, &nack) == CML_OK) {
        must(cml_sync(cml_on_nack(nack)));
        cml_release(nack);
    }
    return CML_OK;
}

static int request_in_vain(void *arg)
{
    must(cml_try_send((nack_chan)arg, (cml_nack *)allocated(cml_nack_new())));
    return (int)cml_sync(cml_never());
}

static double withdrawn_requests(const struct trial *trial)
{
    nack_chan requests = allocated(cml_chan_new(cml_nack *, CML_UNBOUNDED));
    struct crew crew = crew_new(trial->green);
    crew_start(&crew, await_withdrawals, requests);
    double start = wall_ns();
    for (int64_t round = 0; round < trial->rounds; round++)
        check(cml_choose(cml_always(), cml_branch(request_in_vain, requests)).index, 0);
    must(cml_close(requests));
    crew_join(&crew);
    cml_release(requests);
    return ns_per(start, trial->rounds);
}

const struct shape choice_shapes[] = {
    {"choose/one-ready", "choice", one_ready, ANYWHERE, {2, 64, 1000}, .linear = true},
    {"choose/all-ready", "choice", all_ready, ANYWHERE, {2, 64, 1000}, .linear = true},
    {"choose/try-none-ready", "choice", none_ready, ANYWHERE, {2, 64, 1000}, .linear = true},
    {"choose/blocking", "round trip", blocking, ANYWHERE, {2, 64, 1000}, .linear = true},
    {"choose/branches", "choice", branches, ANYWHERE, {2, 64, 1000}, .linear = true},
    {"nack/nested-winner", "level", nested_winner, ANYWHERE, .sizes = {3, 100}},
    {"nack/nested-loser", "level", nested_loser, ANYWHERE, .sizes = {3, 100}},
    {"nack/withdrawn-request", "request", withdrawn_requests, .settings = ANYWHERE},
    {0},
};
