/* M1: null objects and functions, and sizes that overflow. */
#include <limits.h>

#include "support/channels.h"

#define NO_CHAN ((IntChan)NULL)
#define NO_IVAR ((IntIvar)NULL)

static int count_call(void *calls)
{
    ++*(int *)calls;
    return CML_OK;
}

ANYWHERE_TEST(m1_a_null_channel_or_ivar_gives_einval)
{
    int value = UNTOUCHED;
    EXPECT_EQ(cml_send(NO_CHAN, 1), -EINVAL);
    EXPECT_EQ(cml_try_send(NO_CHAN, 1), -EINVAL);
    EXPECT_EQ(cml_recv(NO_CHAN, &value), -EINVAL);
    EXPECT_EQ(cml_try_recv(NO_CHAN, &value), -EINVAL);
    EXPECT_EQ(cml_close(NO_CHAN), -EINVAL);
    EXPECT_EQ(cml_ivar_read(NO_IVAR, &value), -EINVAL);
    EXPECT_EQ(cml_ivar_try_put(NO_IVAR, 1), -EINVAL);
    EXPECT_EQ(value, UNTOUCHED);
}

GREEN_TEST(m1_a_null_group_or_custodian_gives_einval)
{
    int calls = 0;
    EXPECT_EQ(cml_group_spawn(NULL, count_call, &calls), -EINVAL);
    EXPECT_EQ(cml_group_wait(NULL), -EINVAL);
    EXPECT_EQ(cml_with_custodian(NULL, count_call, &calls), -EINVAL);
    settle();
    EXPECT_EQ(calls, 0);
}

ANYWHERE_TEST(m1_a_null_function_gives_einval)
{
    EXPECT_EQ(cml_run(NULL, NULL, NULL), -EINVAL);
    EXPECT_EQ(cml_within(AN_HOUR, NULL, NULL), -EINVAL);
    EXPECT_EQ(cml_shielded(NULL, NULL), -EINVAL);
    EXPECT_EQ(cml_blocking(NULL, NULL), -EINVAL);
}

GREEN_TEST(m1_a_null_function_gives_einval_where_a_run_is_needed)
{
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    EXPECT_EQ(cml_spawn(NULL, NULL), -EINVAL);
    EXPECT_EQ(cml_group_spawn(group, NULL, NULL), -EINVAL);
    EXPECT_EQ(cml_with_group(CML_TOGETHER, NULL, NULL), -EINVAL);
    EXPECT_EQ(cml_with_custodian(cml_own(cml_custodian_new()), NULL, NULL), -EINVAL);
    EXPECT_EQ(cml_contained(NULL, NULL), -EINVAL);
    EXPECT_EQ(cml_at_shutdown(NULL, NULL), -EINVAL);
    EXPECT(cml_own_with(&(int){0}, NULL) == NULL);
    EXPECT_OK(cml_group_wait(group));
}

ANYWHERE_TEST(m1_functions_without_a_result_ignore_null)
{
    cml_release(NO_CHAN);
    cml_ivar_put(NO_IVAR, 1);
    cml_group_cancel(NULL);
    cml_custodian_shutdown(NULL);
    EXPECT(cml_retain(NO_CHAN) == NULL);
    EXPECT(cml_own(NO_CHAN) == NULL);
    EXPECT_OK(cml_yield());
}

ANYWHERE_TEST(m1_an_event_on_a_null_object_is_ready_with_einval)
{
    int value = UNTOUCHED;
    cml_event events[] = {cml_on_send(NO_CHAN, &value), cml_on_recv(NO_CHAN, &value),
                          cml_on_ivar(NO_IVAR, &value), cml_on_nack(NULL),
                          cml_on_group(NULL),           cml_branch(NULL, NULL)};
    for (int i = 0; i < COUNT_OF(events); i++) {
        EXPECT_EQ(cml_sync(events[i]), -EINVAL);
        EXPECT_EQ(cml_sync_for(events[i], AN_HOUR), -EINVAL);
        EXPECT_CHOICE(cml_choose(cml_never(), events[i]), 1, -EINVAL);
        EXPECT_CHOICE(cml_try_choose(events[i], cml_never()), 0, -EINVAL);
        EXPECT_CHOICE(cml_choose(cml_never(), cml_branch(sync_event, &events[i])), 1, -EINVAL);
    }
    EXPECT_EQ(value, UNTOUCHED);
}

ANYWHERE_TEST(m1_a_null_or_overlong_array_of_events_gives_einval)
{
    const cml_event event = cml_always();
    EXPECT_CHOICE(cml_choose_n(NULL, 1), -1, -EINVAL);
    EXPECT_CHOICE(cml_try_choose_n(NULL, 1), -1, -EINVAL);
    EXPECT_CHOICE(cml_choose_n(&event, (size_t)INT_MAX + 1), -1, -EINVAL);
    EXPECT_CHOICE(cml_try_choose_n(&event, SIZE_MAX), -1, -EINVAL);
}

GREEN_TEST(m1_closing_what_cannot_be_closed_gives_einval)
{
    IntIvar ivar = cml_own(cml_ivar_new(int));
    EXPECT_EQ(cml_close(ivar), -EINVAL);
    EXPECT_EQ(cml_close(cml_own(cml_nack_new())), -EINVAL);
    EXPECT_EQ(cml_close(cml_own(cml_group_new(CML_TOGETHER))), -EINVAL);
    EXPECT_EQ(cml_close(cml_own(cml_custodian_new())), -EINVAL);
    EXPECT_OK(cml_ivar_try_put(ivar, 1));
}

SINGLE_TEST(m1_a_capacity_whose_bytes_overflow_gives_null)
{
    typedef struct {
        char bytes[4096];
    } Page;
    EXPECT(cml_chan_new(char, SIZE_MAX - 1) == NULL);
    EXPECT(cml_chan_new(int, SIZE_MAX / sizeof(int)) == NULL);
    /* Each of these products wraps around to a few bytes. */
    EXPECT(cml_chan_new(int, SIZE_MAX / sizeof(int) + 2) == NULL);
    EXPECT(cml_chan_new(int64_t, SIZE_MAX / 2 + 2) == NULL);
    EXPECT(cml_chan_new(Page, SIZE_MAX / sizeof(Page) + 2) == NULL);
}

GREEN_TEST(m1_a_spawn_whose_sizes_overflow_gives_einval)
{
    int calls = 0;
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    const cml_spawn_options options[] = {{.group = group, .copy = SIZE_MAX},
                                         {.group = group, .copy = SIZE_MAX - 8},
                                         {.group = group, .stack_size = SIZE_MAX},
                                         {.group = group, .stack_size = SIZE_MAX - 4096}};
    for (int i = 0; i < COUNT_OF(options); i++)
        EXPECT_EQ(cml_spawn_with(&options[i], count_call, &calls), -EINVAL);
    EXPECT_EQ(cml_spawn_with(&(cml_spawn_options){.group = group, .copy = 8}, count_call, NULL), -EINVAL);
    EXPECT_OK(cml_group_wait(group));
    EXPECT_EQ(calls, 0);
}

SINGLE_TEST(m1_a_run_whose_options_are_out_of_range_gives_einval)
{
    int calls = 0;
    const cml_options options[] = {
        {.workers = 4097}, {.workers = UINT_MAX}, {.stack_size = ((size_t)1 << 40) + 1}, {.stack_size = SIZE_MAX}};
    for (int i = 0; i < COUNT_OF(options); i++)
        EXPECT_EQ(cml_run(count_call, &calls, &options[i]), -EINVAL);
    EXPECT_EQ(calls, 0);
}

static int drops;

static void count_drop(void *value)
{
    (void)value;
    drops++;
}

SINGLE_TEST(m1_owning_consumes_its_argument_even_when_it_fails)
{
    IntChan chan = cml_chan_new_drop(int, 1, count_drop);
    EXPECT_OK(cml_send(chan, 1));
    EXPECT(cml_own(chan) == NULL);
    EXPECT_EQ(drops, 1);
    EXPECT(cml_own_with(&drops, count_drop) == NULL);
    EXPECT_EQ(drops, 2);
}

SINGLE_TEST(m1_numbers_convert_as_in_an_assignment)
{
    cml_chan(double) reals = cml_chan_new(double, 1);
    cml_ivar(int64_t) wide = cml_ivar_new(int64_t);
    const short narrow = -3;
    double real = 0;
    int64_t whole = 0;
    EXPECT_OK(cml_send(reals, narrow));
    EXPECT_OK(cml_recv(reals, &real));
    cml_ivar_put(wide, narrow);
    EXPECT_OK(cml_ivar_read(wide, &whole));
    EXPECT(real == -3.0);
    EXPECT_EQ(whole, -3);
    cml_release(reals);
    cml_release(wide);
}

SINGLE_TEST(m1_the_macros_evaluate_each_argument_once)
{
    IntChan chans[] = {int_chan(1), NULL};
    int values[] = {4, UNTOUCHED};
    int chan_index = 0;
    int value_index = 0;
    EXPECT_OK(cml_send(chans[chan_index++], values[value_index++]));
    EXPECT_CHOICE(cml_choose(cml_on_recv(chans[--chan_index], &values[value_index++])), 0, CML_OK);
    cml_release(chans[chan_index++]);
    EXPECT_EQ(chan_index, 1);
    EXPECT_EQ(value_index, 2);
    EXPECT_EQ(values[1], 4);
}
