/* Usage: subject SCENE...
 *
 * What the tests of gdb, perf and traces look at. Each scene is a run. */
#include <cml.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Neither inlined nor left by a jump, so that each has a frame. */
#define FRAME static __attribute__((noinline))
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
    } scenes[] = {{"parked", parked},       {"busy", busy}, {"chat", chat},     {"exit_midway", exit_midway},
                  {"odd_names", odd_names}, {"idle", idle}, {"parent", parent}, {"several_runs", several_runs}};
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
