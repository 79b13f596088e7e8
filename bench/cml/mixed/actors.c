/* Threads that each serve a mailbox. big, chameneos and bank follow the Savina benchmarks of those names. */
#include "parts.h"

#include <stdatomic.h>

enum { MAX_ACTORS = 1000, SHARD_CLIENTS = 64, COLOURS = 3, ACCOUNT_CAPACITY = 64, MAX_AMOUNT = 1000 };

static int_chan mailboxes[MAX_ACTORS];

/* Returns the workload's first parameter, which is its number of actors. */
static int64_t actor_count(int64_t least)
{
    if (given.param[0] < least || given.param[0] > MAX_ACTORS)
        die("too few or too many actors");
    return given.param[0];
}

/* Gives each actor a mailbox, and then a thread. */
static void start_actors(int64_t count, int64_t capacity, cml_fn *body, struct part part)
{
    for (int64_t i = 0; i < count; i++)
        mailboxes[i] = int_chan_new((size_t)capacity);
    for (part.index = 0; part.index < count; part.index++)
        start(body, part);
}

static request_chan shard_requests[MAX_ACTORS];
static _Atomic int64_t shard_results;

static void ask_shards(int64_t index)
{
    uint64_t random = (uint64_t)index;
    int_chan reply = int_chan_new(1);
    int64_t all = 0;
    for (int64_t value = index + 1; value <= given.n; value += SHARD_CLIENTS) {
        must(cml_send(shard_requests[draw(&random, given.param[0])], (struct request){value, reply}));
        all ^= work(get(reply), given.param[2]);
    }
    shard_results ^= all;
}

/* shards-T-W-V */
static void shards(void)
{
    const int64_t count = actor_count(1);
    for (int64_t i = 0; i < count; i++)
        shard_requests[i] = start_responders(1, given.param[1]);
    run_all(SHARD_CLIENTS, ask_shards);
    check(shard_results, work(work(xor_up_to(given.n), given.param[1]), given.param[2]));
    report_wall(given.n);
}

/* A ping is its sender's index, and a pong is the complement of its sender's index. Answers pings until a pong comes,
 * and returns the sender of the pong. */
static int64_t answer_until_pong(int64_t index)
{
    int64_t message;
    while ((message = get(mailboxes[index])) >= 0)
        put(mailboxes[message], ~index);
    return ~message;
}

static int ping_others(void *arg)
{
    const struct part *part = arg;
    uint64_t random = (uint64_t)part->index;
    for (int64_t i = 0; i < given.n; i++) {
        const int64_t other = draw(&random, given.param[0]);
        put(mailboxes[other], part->index);
        check(answer_until_pong(part->index), other);
    }
    put(part->out, 0);
    answer_until_pong(part->index);
    die("a pong came without a ping");
}

/* big-T. A mailbox has room for a ping from every actor and a pong, so no send blocks. */
static void big(void)
{
    const int64_t count = actor_count(1);
    int_chan done = int_chan_new((size_t)count);
    start_actors(count, count + 1, ping_others, (struct part){.out = done});
    drain(done, count);
    report_wall(given.n * count);
}

/* Tells the mall its index and colour, and is told a partner's colour. Ends by sending its count of meetings. */
static int visit_mall(void *arg)
{
    const struct part *part = arg;
    int64_t colour = part->index % COLOURS;
    for (int64_t meetings = 0;; meetings++) {
        put(part->in, part->index * COLOURS + colour);
        int64_t other;
        if (cml_recv(mailboxes[part->index], &other) == CML_CLOSED)
            return cml_send(part->out, meetings);
        colour = other == colour ? colour : COLOURS - colour - other;
    }
}

/* chameneos-T */
static void chameneos(void)
{
    const int64_t count = actor_count(2);
    const struct part mall = {.in = int_chan_new((size_t)count), .out = int_chan_new((size_t)count)};
    start_actors(count, 1, visit_mall, mall);
    for (int64_t i = 0; i < given.n; i++) {
        const int64_t first = get(mall.in);
        const int64_t second = get(mall.in);
        put(mailboxes[first / COLOURS], second % COLOURS);
        put(mailboxes[second / COLOURS], first % COLOURS);
    }
    int64_t meetings = 0;
    for (int64_t i = 0; i < count; i++) {
        must(cml_close(mailboxes[i]));
        meetings += get(mall.out);
    }
    check(meetings, 2 * given.n);
    report_wall(given.n);
}

/* Adds the amount to an account. If there is a payee, the opposite amount goes to the payee before the reply. */
struct posting {
    int64_t amount;
    struct account *payee;
    int_chan reply;
};

static struct account {
    _Alignas(64) cml_chan(struct posting) postings;
    int64_t balance; /* belongs to the account's thread until the last reply */
} accounts[MAX_ACTORS];

static int keep_account(void *arg)
{
    struct account *account = arg;
    int_chan receipts = int_chan_new(1);
    for (struct posting posting; cml_recv(account->postings, &posting) == CML_OK;) {
        account->balance += posting.amount;
        if (posting.payee) {
            must(cml_send(posting.payee->postings, (struct posting){.amount = -posting.amount, .reply = receipts}));
            check(get(receipts), -posting.amount);
        }
        put(posting.reply, posting.amount);
    }
    return CML_OK;
}

/* The payee always has the higher index, so no accounts wait for each other in a cycle. */
static int order_transfers(void *arg)
{
    const struct part *part = arg;
    const int64_t count = given.param[0];
    uint64_t random = 0;
    for (int64_t i = 0; i < given.n; i++) {
        const int64_t payer = draw(&random, count - 1);
        const int64_t payee = payer + 1 + draw(&random, count - 1 - payer);
        must(cml_send(accounts[payer].postings, (struct posting){-1 - i % MAX_AMOUNT, &accounts[payee], part->out}));
    }
    return CML_OK;
}

/* bank-T */
static void bank(void)
{
    const int64_t count = actor_count(2);
    for (int64_t i = 0; i < count; i++) {
        accounts[i].postings = allocated(cml_chan_new(struct posting, ACCOUNT_CAPACITY));
        must(cml_spawn(keep_account, &accounts[i]));
    }
    int_chan done = int_chan_new(ACCOUNT_CAPACITY);
    start(order_transfers, (struct part){.out = done});
    drain(done, given.n);
    int64_t total = 0;
    for (int64_t i = 0; i < count; i++)
        total += accounts[i].balance;
    check(total, 0);
    report_wall(given.n);
}

const struct family actor_families[] = {
    {"shards", 3, shards}, {"big", 1, big}, {"chameneos", 1, chameneos}, {"bank", 1, bank}, {0},
};
