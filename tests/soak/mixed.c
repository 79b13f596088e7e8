/* Mixed load in one long run, with every value checked. CML_TEST_OPERATIONS is the count of values to pass.
 *
 * Each round has several senders and receivers on a fresh channel of each kind. Memory must stay flat. */
#include <stdio.h>

#include "support/harness.h"
#include "support/process.h"

enum { USUAL_OPERATIONS = 10000000, PARTIES = 3, VALUES_EACH = 20000, WARMING_ROUNDS = 8, RARELY = 256 };

typedef struct {
    uint32_t sender, number;
} Message;

typedef struct {
    cml_chan(Message) channel;
    cml_chan(Message) silent;
    atomic_uint senders_begun, senders_ended;
    _Atomic uint64_t count, sum;
} Line;

static int send_all(void *arg)
{
    Line *line = arg;
    for (Message message = {line->senders_begun++, 1}; message.number <= VALUES_EACH; message.number++) {
        if (message.number % 8 == 0)
            EXPECT_EQ(cml_choose(cml_on_recv(line->silent, NULL), cml_on_send(line->channel, &message)).index, 1);
        else
            EXPECT_OK(cml_send(line->channel, message));
    }
    if (++line->senders_ended == PARTIES)
        EXPECT_OK(cml_close(line->channel));
    return CML_OK;
}

typedef struct {
    Line *line;
    Message message;
} Receipt;

static int receive_plainly(void *arg)
{
    Receipt *receipt = arg;
    return cml_recv(receipt->line->channel, &receipt->message);
}

static int lose(void *line)
{
    cml_nack *nack = cml_nack_new();
    EXPECT_EQ(cml_recv(((Line *)line)->silent, NULL), CML_CANCELED);
    EXPECT_EQ(cml_try_choose(cml_on_nack(nack)).index, 0);
    cml_release(nack);
    return CML_OK;
}

static int receive_beside_a_thread(cml_group *group, void *receipt)
{
    EXPECT_OK(cml_group_spawn(group, wait_for_ever, NULL));
    const int status = receive_plainly(receipt);
    cml_group_cancel(group);
    return status;
}

static int receive_somehow(Receipt *receipt, uint64_t turn)
{
    switch (turn % RARELY) {
    case 0:
        return (int)cml_choose(cml_branch(lose, receipt->line), cml_branch(receive_plainly, receipt)).result;
    case 1:
        return cml_within(CML_US(20), receive_plainly, receipt);
    case 2:
        return cml_with_group(CML_TOGETHER, receive_beside_a_thread, receipt);
    case 3:
        return cml_try_recv(receipt->line->channel, &receipt->message);
    default:
        return receive_plainly(receipt);
    }
}

static int receive_all(void *arg)
{
    Receipt receipt = {.line = arg};
    uint32_t latest[PARTIES] = {0};
    uint64_t count = 0;
    uint64_t sum = 0;
    int status = CML_OK;
    for (uint64_t turn = 0; (status = receive_somehow(&receipt, turn)) != CML_CLOSED; turn++) {
        if (status == CML_TIMEOUT || status == CML_AGAIN || status == CML_NO_RUN)
            continue;
        EXPECT_OK(status);
        const Message message = receipt.message;
        EXPECT(message.sender < PARTIES && message.number > latest[message.sender]);
        latest[message.sender] = message.number;
        count++;
        sum += (uint64_t)message.number * message.number;
    }
    receipt.line->count += count;
    receipt.line->sum += sum;
    return CML_OK;
}

static int send_from_outside(void *line)
{
    return cml_blocking(send_all, line);
}

static int receive_outside(void *line)
{
    return cml_blocking(receive_all, line);
}

static int pass_bytes(void *unused)
{
    (void)unused;
    cml_io *reader = NULL;
    cml_io *writer = NULL;
    EXPECT_OK(cml_pipe(&reader, &writer));
    for (char sent = 0, got = 0; sent < 8; sent++) {
        EXPECT_EQ(cml_sync_for(cml_on_read(reader, &got, 1), CML_US(50)), CML_TIMEOUT);
        EXPECT_EQ(cml_write(writer, &sent, 1), 1);
        EXPECT(cml_read(reader, &got, 1) == 1 && got == sent);
    }
    cml_release(reader);
    cml_release(writer);
    return CML_OK;
}

static const size_t capacities[] = {0, 1, 64, 1024, CML_UNBOUNDED, CML_UNBOUNDED};
enum { LINES = sizeof capacities / sizeof *capacities, VALUES_A_ROUND = LINES * PARTIES * VALUES_EACH };

static int staff_lines(cml_group *group, void *arg)
{
    Line *lines = arg;
    for (int i = 0; i < LINES * PARTIES; i++) {
        const bool is_outside = i < LINES && i >= LINES / 2 && i % 2 == 1;
        EXPECT_OK(cml_group_spawn(group, is_outside ? send_from_outside : send_all, &lines[i % LINES]));
        EXPECT_OK(cml_group_spawn(group, is_outside ? receive_outside : receive_all, &lines[i % LINES]));
    }
    return pass_bytes(NULL);
}

static int play_round(void *unused)
{
    (void)unused;
    Line lines[LINES];
    for (int i = 0; i < LINES; i++)
        lines[i] = (Line){.channel = cml_own(cml_chan_new(Message, capacities[i])),
                          .silent = cml_own(cml_chan_new(Message, capacities[LINES - 1 - i]))};
    EXPECT_OK(cml_with_group(CML_TOGETHER, staff_lines, lines));
    const uint64_t squares = (uint64_t)VALUES_EACH * (VALUES_EACH + 1) * (2 * VALUES_EACH + 1) / 6;
    for (int i = 0; i < LINES; i++) {
        EXPECT_EQ(lines[i].count, PARTIES * VALUES_EACH);
        EXPECT_EQ(lines[i].sum, PARTIES * squares);
    }
    return CML_OK;
}

static int soak(void *unused)
{
    const int64_t wanted = setting("CML_TEST_OPERATIONS", USUAL_OPERATIONS);
    for (int i = 0; i < WARMING_ROUNDS; i++)
        EXPECT_OK(cml_contained(play_round, unused));
    const int64_t first = process_resident_bytes();
    const int descriptors = process_descriptor_count();
    int64_t most = first;
    int64_t done = 0;
    for (; done < wanted; done += VALUES_A_ROUND) {
        EXPECT_OK(cml_contained(play_round, unused));
        const int64_t resident = process_resident_bytes();
        most = resident > most ? resident : most;
        EXPECT(most - first < MIB(8) || UNDER_SANITIZER);
    }
    EXPECT_EQ(process_descriptor_count(), descriptors);
    printf("%jd values; resident KiB: %jd at first, %jd at most, %jd at last\n", (intmax_t)done,
           (intmax_t)(first >> 10), (intmax_t)(most >> 10), (intmax_t)(process_resident_bytes() >> 10));
    return fflush(stdout);
}

SINGLE_TEST(mixed_load_loses_nothing_and_memory_stays_flat)
{
    EXPECT_OK(cml_run(soak, NULL, &(cml_options){.workers = 4}));
}
