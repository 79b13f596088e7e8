/* Unbounded channels of values that are too large to share a segment with many others. */
#include <stdlib.h>
#include <string.h>

#include "support/channels.h"
#include "support/process.h"

static void fill_and_drain(size_t size)
{
    const int64_t total = MIB(48);
    const int count = (int)(total / (int64_t)size);
    char *value = malloc(size);
    void *chan = cml_chan_new_raw(size, CML_UNBOUNDED, NULL, "a channel");
    EXPECT(value && chan);
    const int64_t before = memory_in_use();
    for (int i = 0; i < count; i++) {
        memset(value, i, size);
        EXPECT_OK(cml_send_raw(chan, value));
    }
    for (int i = 0; i < count; i++) {
        EXPECT_OK(cml_recv_raw(chan, value));
        EXPECT(value[0] == (char)i && value[size - 1] == (char)i);
    }
    EXPECT(memory_in_use() - before < total / 4);
    cml_release_raw(chan);
    free(value);
}

SINGLE_TEST(c4_a_drained_channel_returns_the_memory_of_values_that_fit_a_block)
{
    fill_and_drain(4096);
}

SINGLE_TEST(c4_a_drained_channel_returns_the_memory_of_larger_values)
{
    fill_and_drain(20000);
}
