/* Usage: subject SCENE...
 *
 * What the tests of gdb, perf and traces look at. Each scene is a run. */
#include <cml.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Neither inlined nor left by a jump, so that each has a frame, and with its variables in that frame. */
#define FRAME static __attribute__((noinline, no_sanitize_address))
#define RETURN_IN_FRAME(...)                 \
    do {                                     \
        volatile int result = (__VA_ARGS__); \
        return result;                       \
    } while (0)

static cml_chan(int) orders;

FRAME int breakpoint(void *arg)
{
    if (getenv("SUBJECT_ABORTS"))
        abort();
    RETURN_IN_FRAME(arg != NULL);
}

FRAME int await_order(void)
{
    volatile int table = 42;
    RETURN_IN_FRAME(cml_recv(orders, NULL) + table);
}

FRAME int waiter(void *arg)
{
    (void)arg;
    RETURN_IN_FRAME(await_order());
}

FRAME int cook(void *arg)
{
    (void)arg;
    RETURN_IN_FRAME(cml_sleep(CML_SECONDS(3600)));
}

static int pay(void *till)
{
    CML_TRY(cml_mutex_lock(till));
    return cml_mutex_unlock(till);
}

static int parked(void *arg)
{
    cml_mutex *till = cml_own(cml_named(cml_mutex_new(), "the till"));
    CML_TRY(cml_mutex_lock(till));
    CML_TRY(cml_spawn_with(&(cml_spawn_options){.name = "waiter"}, waiter, NULL));
    CML_TRY(cml_spawn_with(&(cml_spawn_options){.name = "cook"}, cook, NULL));
    CML_TRY(cml_spawn_with(&(cml_spawn_options){.name = "guest"}, pay, till));
    CML_TRY(cml_yield());
    CML_TRY(breakpoint(arg));
    CML_TRY(cml_mutex_unlock(till));
    return (int)cml_choose(cml_branch(breakpoint, NULL)).result;
}

FRAME int serve_two_tables(void *arg)
{
    RETURN_IN_FRAME((int)cml_choose(cml_branch(cook, arg), cml_branch(waiter, arg)).result);
}

FRAME int head_waiter(void *arg)
{
    RETURN_IN_FRAME((int)cml_choose(cml_branch(waiter, arg), cml_never(), cml_branch(serve_two_tables, arg)).result);
}

FRAME int inner_chooser(void *arg)
{
    volatile int course = 7;
    RETURN_IN_FRAME((int)cml_choose(cml_branch(cook, arg), cml_branch(breakpoint, arg)).result + course - course);
}

/* The branch has won by the time that it waits for an order. */
FRAME int late_waiter(void *arg)
{
    CML_TRY(cml_sync(cml_always()));
    RETURN_IN_FRAME(waiter(arg));
}

FRAME int patron(void *arg)
{
    RETURN_IN_FRAME((int)cml_choose(cml_never(), cml_branch(late_waiter, arg)).result);
}

FRAME int outer_chooser(void *arg)
{
    RETURN_IN_FRAME((int)cml_choose(cml_branch(inner_chooser, arg)).result);
}

static int branches(void *arg)
{
    CML_TRY(cml_spawn_with(&(cml_spawn_options){.name = "head waiter"}, head_waiter, NULL));
    CML_TRY(cml_spawn_with(&(cml_spawn_options){.name = "patron"}, patron, NULL));
    CML_TRY(cml_yield());
    return outer_chooser(arg);
}

static int pooled_branches(void *arg)
{
    return cml_blocking(outer_chooser, arg);
}

typedef struct {
    int table;
    const char *dish;
} Order;

/* These have external linkage, so that the compiler keeps them for the debugger. */
cml_chan(Order) hatch;
cml_chan(Order) rail;
cml_chan(long) bills;
cml_chan(short) news, early_reader, late_reader, alarms, laggard;
cml_ivar(double) tip;
cml_mvar(char) grade;

static int order_soup(void *channel)
{
    return cml_send((cml_chan(Order))channel, (Order){9, "soup"});
}

/* The ring's values wrap round its end, and the unbounded channel's span several segments. */
static int fill_queues(void)
{
    static const char *const dishes[] = {"eggs", "fish", "rice", "stew", "tart"};
    for (int i = 0; i < 5; i++) {
        if (i >= 3)
            CML_TRY(cml_recv(rail, NULL));
        CML_TRY(cml_send(rail, (Order){i, dishes[i]}));
    }
    for (long i = 0; i < 5000; i++)
        CML_TRY(cml_send(bills, i));
    for (long i = 0; i < 1234; i++)
        CML_TRY(cml_recv(bills, NULL));
    return cml_close(bills);
}

static int fill_broadcasts(void)
{
    for (short i = 0; i < 1000; i++) {
        CML_TRY(cml_send(news, i));
        CML_TRY(cml_send(alarms, i));
        if (i < 998)
            CML_TRY(cml_recv(early_reader, NULL));
        if (i < 10)
            CML_TRY(cml_recv(late_reader, NULL));
    }
    return CML_OK;
}

static int channels(void *arg)
{
    hatch = cml_own(cml_named(cml_chan_new(Order, 0), "the hatch"));
    rail = cml_own(cml_chan_new(Order, 3));
    bills = cml_own(cml_chan_new(long, CML_UNBOUNDED));
    news = cml_own(cml_named(cml_broadcast_new(short, CML_UNBOUNDED), "news"));
    early_reader = cml_own(cml_subscribe(news));
    late_reader = cml_own(cml_subscribe(news));
    alarms = cml_own(cml_named(cml_broadcast_new(short, CML_CUT_OFF_AT(4)), "alarms"));
    laggard = cml_own(cml_subscribe(alarms));
    tip = cml_own(cml_ivar_new(double));
    grade = cml_own(cml_mvar_new(char));
    CML_TRY(fill_queues());
    CML_TRY(fill_broadcasts());
    cml_ivar_put(tip, 2.5);
    CML_TRY(cml_mvar_put(grade, 'A'));
    CML_TRY(cml_spawn_with(&(cml_spawn_options){.name = "guest"}, order_soup, hatch));
    CML_TRY(cml_spawn_with(&(cml_spawn_options){.name = "latecomer"}, order_soup, rail));
    CML_TRY(cml_spawn_with(&(cml_spawn_options){.name = "waiter"}, waiter, NULL));
    CML_TRY(cml_yield());
    return breakpoint(arg);
}

FRAME int burn(void *arg)
{
    volatile unsigned steps = 0;
    while (steps < 30000000)
        steps++;
    return arg != NULL;
}

static int busy(void *arg)
{
    CML_TRY(burn(arg));
    return (int)cml_choose(cml_branch(burn, NULL)).result;
}

static int serve(void *arg)
{
    (void)arg;
    for (;;)
        CML_TRY(cml_recv(orders, NULL));
}

static int talk(const char *name, int messages)
{
    CML_TRY(cml_spawn_with(&(cml_spawn_options){.name = name}, serve, NULL));
    for (int i = 0; i < messages; i++)
        CML_TRY(cml_send(orders, i));
    return CML_OK;
}

static int chat(void *arg)
{
    (void)arg;
    return talk("server", 2000);
}

static int exit_midway(void *arg)
{
    CML_TRY(chat(arg));
    _Exit(EXIT_SUCCESS);
}

static int odd_names(void *arg)
{
    (void)arg;
    char name[3001] = "";
    for (size_t i = 0; i + 1 < sizeof name; i += 3)
        memcpy(name + i, "€", sizeof "€");
    CML_TRY(talk(name, 1));
    CML_TRY(talk("\"}\\ <b>\n\x01 é😀", 1));
    CML_TRY(talk("\xff \xc0\xaf \xed\xa0\x80 \xf4\x90\x80\x80 \xe2\x82", 1));
    return cml_yield();
}

static int idle(void *arg)
{
    (void)arg;
    return cml_blocking(breakpoint, NULL);
}

static void *run_beside(void *status)
{
    *(int *)status = cml_run(idle, NULL, NULL);
    return NULL;
}

static int several_runs(void *arg)
{
    int status = CML_OK;
    pthread_t thread;
    CML_TRY(-pthread_create(&thread, NULL, run_beside, &status));
    const int nested = cml_run(chat, arg, NULL);
    pthread_join(thread, NULL);
    return nested < 0 ? nested : status;
}

static int start_child(void *arg)
{
    (void)arg;
    return system("\"$SUBJECT\" idle") == 0 ? CML_OK : -ECHILD; /* NOLINT(cert-env33-c): the test's own command */
}

static int parent(void *arg)
{
    CML_TRY(chat(arg));
    return cml_blocking(start_child, NULL);
}

static int play(const char *name)
{
    static const struct {
        const char *name;
        cml_fn *fn;
    } scenes[] = {{"parked", parked},       {"busy", busy},
                  {"chat", chat},           {"exit_midway", exit_midway},
                  {"odd_names", odd_names}, {"idle", idle},
                  {"parent", parent},       {"several_runs", several_runs},
                  {"branches", branches},   {"pooled_branches", pooled_branches},
                  {"channels", channels}};
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(scenes[i].name, name) == 0)
            return cml_run(scenes[i].fn, NULL, NULL);
    return -EINVAL;
}

int main(int argc, char **argv)
{
    orders = cml_named(cml_chan_new(int, 0), "orders");
    int status = CML_OK;
    for (int i = 1; i < argc && status == CML_OK; i++)
        status = play(argv[i]);
    cml_release(orders);
    puts(cml_strerror(status));
    return status == CML_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
