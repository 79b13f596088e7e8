/* Custodians by how much they own and how deeply they nest. */
#include "shape.h"

static void use_custodian_once(void)
{
    cml_custodian *custodian = allocated(cml_custodian_new());
    cml_custodian_shutdown(custodian);
    cml_release(custodian);
}

TIMED_LOOP(make_custodian, use_custodian_once())

static double enter_custodian(const struct trial *trial)
{
    cml_custodian *custodian = allocated(cml_custodian_new());
    double start = wall_ns();
    for (int64_t round = 0; round < trial->rounds; round++)
        must(cml_with_custodian(custodian, do_nothing, NULL));
    cml_release(custodian);
    return ns_per(start, trial->rounds);
}

/* What a body gives to the current custodian, and how much of it has been dealt with. */
struct estate {
    int64_t size, settled;
};

static void settle(void *estate)
{
    ((struct estate *)estate)->settled++;
}

static int own_things(void *arg)
{
    struct estate *estate = arg;
    for (int64_t i = 0; i < estate->size; i++)
        allocated(cml_own_with(estate, settle));
    return CML_OK;
}

static int add_hooks(void *arg)
{
    struct estate *estate = arg;
    for (int64_t i = 0; i < estate->size; i++)
        CML_TRY(cml_at_shutdown(settle, estate));
    return CML_OK;
}

static void settle_dropped(void *estate)
{
    settle(*(struct estate **)estate);
}

static int own_channels(void *arg)
{
    struct estate *estate = arg;
    for (int64_t i = 0; i < estate->size; i++) {
        cml_chan(struct estate *) channel = cml_own(cml_chan_new_drop(struct estate *, 1, settle_dropped));
        CML_TRY(cml_send(channel, estate));
    }
    return CML_OK;
}

static int nest_custodians(void *arg)
{
    struct estate *estate = arg;
    CML_TRY(cml_at_shutdown(settle, estate));
    return --estate->size > 0 ? cml_contained(nest_custodians, estate) : CML_OK;
}

static double contain(const struct trial *trial, cml_fn *body)
{
    double start = wall_ns();
    for (int64_t round = 0; round < trial->rounds; round++) {
        struct estate estate = {.size = trial->size};
        must(cml_contained(body, &estate));
        check(estate.settled, trial->size);
    }
    return ns_per(start, trial->rounds * trial->size);
}

static double things(const struct trial *trial)
{
    return contain(trial, own_things);
}

static double hooks(const struct trial *trial)
{
    return contain(trial, add_hooks);
}

static double channels(const struct trial *trial)
{
    return contain(trial, own_channels);
}

static double nested(const struct trial *trial)
{
    return contain(trial, nest_custodians);
}

TIMED_LOOP(contain_nothing, must(cml_contained(do_nothing, NULL)))

const struct shape custodian_shapes[] = {
    {"custodian/make-shutdown", "custodian", make_custodian, .settings = IN_A_RUN},
    {"custodian/with", "call", enter_custodian, .settings = IN_A_RUN},
    {"custodian/contained", "call", contain_nothing, .settings = IN_A_RUN},
    {"custodian/own-with", "thing", things, IN_A_RUN, .sizes = {1000}},
    {"custodian/own-channel", "channel", channels, IN_A_RUN, .sizes = {1000}},
    {"custodian/at-shutdown", "hook", hooks, IN_A_RUN, .sizes = {1000}},
    {"custodian/nested", "level", nested, IN_A_RUN, .sizes = {20}},
    {0},
};
