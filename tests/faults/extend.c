#include "scenarios.h"

typedef struct {
    CML_OBJECT_HEADER;
    int64_t level;
} Gauge;

static bool has_reached(const void *gauge, int64_t level)
{
    return ((const Gauge *)gauge)->level >= level;
}

static int report_level(void *gauge, int64_t level, void *unused)
{
    (void)unused;
    EXPECT(has_reached(gauge, level));
    return (int)level;
}

static int rise(void *gauge, void *unused)
{
    (void)unused;
    ((Gauge *)gauge)->level++;
    return CML_OK;
}

static int rise_soon(void *gauge)
{
    const int status = cml_sleep(CML_MS(1));
    EXPECT_OK(cml_object_update((Gauge *)gauge, rise, NULL));
    return status;
}

static int await_levels(cml_group *group, void *arg)
{
    Gauge *gauge = arg;
    CML_TRY(cml_group_spawn(group, rise_soon, gauge));
    const ssize_t result =
        cml_choose(cml_on_object(gauge, 3, NULL), cml_on_object(gauge, 2, NULL), cml_on_object(gauge, 1, NULL)).result;
    CML_TRY(result);
    EXPECT_EQ(result, 1);
    return CML_OK;
}

static int never_finish(void *unused)
{
    (void)unused;
    return CML_AGAIN;
}

static int wait_on_borrowed(void *unused)
{
    (void)unused;
    cml_io *ends[2] = {NULL, NULL};
    cml_borrowed *borrowed = NULL;
    CML_TRY(cml_pipe(&ends[0], &ends[1]));
    int status = cml_borrow(&borrowed, cml_io_fd(ends[0]));
    if (status == CML_OK)
        status = (int)cml_sync_for(cml_on_operation(borrowed, CML_WANT_READ, never_finish, NULL), CML_MS(1));
    EXPECT(status != CML_OK);
    cml_release(borrowed);
    cml_release(ends[0]);
    cml_release(ends[1]);
    return status == CML_TIMEOUT ? CML_OK : status;
}

int use_extensions(void *unused)
{
    Gauge *gauge = cml_own(cml_object_new(Gauge, &(cml_object_type){.is_ready = has_reached, .commit = report_level}));
    NEED(gauge);
    CML_TRY(cml_with_group(CML_TOGETHER, await_levels, gauge));
    return wait_on_borrowed(unused);
}
