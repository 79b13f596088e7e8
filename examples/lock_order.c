/* Usage: lock_order [fixed]
 *
 * A bank locks the payer's account and then the payee's. Its test passes in a plain run, since threads are rarely
 * stopped between the two locks. cml_explore finds a schedule that stops them all there, and prints its seed. The fix
 * is to lock accounts in address order. */
#include <cml.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ACCOUNTS = 3, OPENING_BALANCE = 100, SCHEDULES = 1000 };

typedef struct {
    cml_mutex *lock;
    int balance;
} Account;

typedef struct {
    Account *from, *to;
    int amount;
} Transfer;

static bool locks_in_order;

static int transfer(void *arg)
{
    const Transfer *order = arg;
    const bool swaps = locks_in_order && order->to < order->from;
    const Account *first = swaps ? order->to : order->from;
    const Account *second = swaps ? order->from : order->to;

    CML_TRY(cml_mutex_lock(first->lock));
    CML_DEFER_UNLOCK(first->lock);
    CML_TRY(cml_mutex_lock(second->lock));
    CML_DEFER_UNLOCK(second->lock);
    order->from->balance -= order->amount;
    order->to->balance += order->amount;
    return CML_OK;
}

static int pay_in_a_circle(cml_group *group, void *arg)
{
    Account *accounts = arg;
    for (int i = 0; i < ACCOUNTS; i++) {
        const Transfer order = {&accounts[i], &accounts[(i + 1) % ACCOUNTS], 10};
        CML_TRY(cml_spawn_with(&(cml_spawn_options){.name = "teller", .group = group, .copy = sizeof order}, transfer,
                               &order));
    }
    return CML_OK;
}

static int test_bank(void *arg)
{
    (void)arg;
    static const char *const names[ACCOUNTS] = {"cash", "savings", "taxes"};
    Account accounts[ACCOUNTS];
    for (int i = 0; i < ACCOUNTS; i++) {
        accounts[i] = (Account){cml_own(cml_named(cml_mutex_new(), names[i])), OPENING_BALANCE};
        if (!accounts[i].lock)
            return -ENOMEM;
    }
    CML_TRY(cml_with_group(CML_TOGETHER, pay_in_a_circle, accounts));
    for (int i = 0; i < ACCOUNTS; i++)
        if (accounts[i].balance != OPENING_BALANCE)
            cml_fail("account %d holds %d", i, accounts[i].balance);
    return CML_OK;
}

int main(int argc, char **argv)
{
    locks_in_order = argc == 2 && strcmp(argv[1], "fixed") == 0;
    if (argc > 1 && !locks_in_order) {
        fputs("usage: lock_order [fixed]\n", stderr);
        return EXIT_FAILURE;
    }
    printf("a plain run: %s\n", cml_strerror(cml_run(test_bank, NULL, &(cml_options){.workers = 1})));
    fflush(stdout);
    const int status = cml_explore(test_bank, NULL, SCHEDULES, NULL);
    printf("exploring: %s\n", cml_strerror(status));
    return status == CML_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
