// Usage: exceptions [PLACE]
//
// Each thread and branch keeps its own exceptions in flight. With a place, one escapes from there instead.
#include <cml.h>

#include <atomic>
#include <exception>
#include <stdexcept>
#include <string>
#include <sys/syscall.h>
#include <unistd.h>

#include "expect.h"

namespace
{

template <class F> int call(void *function)
{
    return (*static_cast<F *>(function))();
}

template <class F> cml_event branch(F &function)
{
    return cml_branch(call<F>, &function);
}

template <class F> int thrown_by(F function)
{
    try {
        function();
    } catch (int number) {
        return number;
    }
    return -1;
}

bool none_in_flight()
{
    return !std::current_exception() && std::uncaught_exceptions() == 0;
}

template <class F> struct AtExit {
    F function;

    ~AtExit()
    {
        function();
    }
};
template <class F> AtExit(F) -> AtExit<F>;

// Waits during unwinding, in a handler and in a handler within that, and then throws again.
template <class Wait> void wait_with_exceptions(int number, Wait wait)
{
    EXPECT(none_in_flight());
    auto body = [&] {
        try {
            AtExit waiter{[&] {
                wait();
                EXPECT(std::uncaught_exceptions() == 1);
            }};
            throw number;
        } catch (const int &caught) {
            try {
                throw std::runtime_error(std::to_string(number));
            } catch (const std::exception &inner) {
                wait();
                EXPECT(std::stoi(inner.what()) == number);
            }
            wait();
            EXPECT(caught == number && std::uncaught_exceptions() == 0);
            throw;
        }
    };
    EXPECT(thrown_by(body) == number && none_in_flight());
}

void nap()
{
    (void)!cml_sleep(CML_US(20));
}

// Every offer is made inside a handler, and the chooser is in one too.
void choose_among_handlers(int number)
{
    auto silent = cml_chan_new(int, 0);
    auto loser = [&] { return wait_with_exceptions(number + 1, [&] { (void)!cml_recv(silent, nullptr); }), 0; };
    auto plain_loser = [&] {
        try {
            throw number + 2;
        } catch (int) {
            EXPECT(cml_recv(silent, nullptr) == CML_CANCELED && thrown_by([] { throw; }) == number + 2);
        }
        return 0;
    };
    auto winner = [&] { return wait_with_exceptions(number + 3, nap), 7; };
    auto chooser = [&] {
        int result = 0;
        wait_with_exceptions(number + 4, [&] { result = int(cml_choose(branch(loser), branch(winner)).result); });
        return result;
    };
    EXPECT(cml_choose(branch(plain_loser), branch(chooser), branch(loser)).result == 7);
    cml_release(silent);
}

int throw_and_wait(void *arg)
{
    const int number = *static_cast<int *>(arg);
    wait_with_exceptions(number, nap);
    wait_with_exceptions(number, [] { EXPECT(cml_yield() == CML_OK); });
    wait_with_exceptions(number, [] { EXPECT(cml_blocking([](void *) { return 0; }, nullptr) == CML_OK); });
    wait_with_exceptions(number, [=] { choose_among_handlers(number); });
    wait_with_exceptions(number, [] { EXPECT(cml_run([](void *) { return int(none_in_flight()); }, {}, {}) == 1); });
    return CML_OK;
}

int crowd(cml_group *group, void *)
{
    for (int number = 0; number < 400; number += 10)
        CML_TRY(cml_group_spawn_copy(group, throw_and_wait, &number));
    return CML_OK;
}

// A thread that holds the worker leaves the caller to be taken by another one.
void change_worker()
{
    struct Hold {
        long os_thread;
        std::atomic<bool> is_over;
    } hold = {syscall(SYS_gettid), {false}};
    auto holder = [&] {
        while (!hold.is_over && syscall(SYS_gettid) == hold.os_thread) {
        }
        return 0;
    };
    cml_group *group = cml_group_new(CML_TOGETHER);
    while (syscall(SYS_gettid) == hold.os_thread)
        EXPECT(cml_group_spawn(group, call<decltype(holder)>, &holder) == CML_OK && cml_yield() == CML_OK);
    hold.is_over = true;
    EXPECT(cml_group_wait(group) == CML_OK);
    cml_release(group);
}

int throw_five(void *)
{
    nap();
    throw 5;
}

int own_and_throw(void *is_shut)
{
    CML_TRY(cml_at_shutdown([](void *flag) { *static_cast<bool *>(flag) = true; }, is_shut));
    throw 5;
}

int spawn_and_throw(cml_group *group, void *status)
{
    auto member = [](void *out) { return *static_cast<int *>(out) = cml_sleep(CML_FOREVER); };
    CML_TRY(cml_group_spawn(group, member, status));
    throw 5;
}

void scoped_calls_pass_exceptions_on()
{
    EXPECT(thrown_by([] { return cml_within(CML_MS(1), throw_five, nullptr); }) == 5);
    EXPECT(cml_sleep(CML_MS(5)) == CML_OK);
    auto after_shield = [](void *) {
        EXPECT(thrown_by([] { return cml_shielded(throw_five, nullptr); }) == 5);
        return cml_sleep(CML_SECONDS(10));
    };
    EXPECT(cml_within(CML_MS(1), after_shield, nullptr) == CML_TIMEOUT);
    EXPECT(thrown_by([] { return cml_blocking(throw_five, nullptr); }) == 5);

    cml_mutex *mutex = cml_own(cml_mutex_new());
    EXPECT(thrown_by([&] { return cml_with_mutex(mutex, throw_five, nullptr); }) == 5);
    EXPECT(cml_mutex_unlock(mutex) == -EPERM);

    bool is_shut = false;
    EXPECT(thrown_by([&] { return cml_contained(own_and_throw, &is_shut); }) == 5 && is_shut);
    cml_custodian *custodian = cml_own(cml_custodian_new());
    is_shut = false;
    EXPECT(thrown_by([&] { return cml_with_custodian(custodian, own_and_throw, &is_shut); }) == 5 && !is_shut);
    cml_custodian_shutdown(custodian);
    EXPECT(is_shut);

    int status = CML_OK;
    EXPECT(thrown_by([&] { return cml_with_group(CML_INDEPENDENT, spawn_and_throw, &status); }) == 5);
    EXPECT(status == CML_CANCELED && cml_within(0, nullptr, nullptr) == -EINVAL);
}

int fail_in_handler(void *)
{
    try {
        throw 5;
    } catch (int) {
        cml_fail("in a handler");
    }
}

int outlive_failure(void *is_clean)
{
    CML_TRY(cml_spawn(fail_in_handler, nullptr));
    CML_TRY(cml_sleep(CML_MS(1)));
    *static_cast<bool *>(is_clean) = none_in_flight();
    return CML_OK;
}

// Parentheses keep the macros out, as a caller in C would.
int escape(void *arg)
{
    const std::string place = static_cast<char *>(arg);
    return thrown_by([&] {
        if (place == "thread" && cml_spawn(throw_five, nullptr) == CML_OK)
            return cml_sleep(CML_SECONDS(10));
        if (place == "branch")
            return int(cml_sync(cml_branch(throw_five, nullptr)));
        if (place == "within")
            return (cml_within)(CML_SECONDS(10), throw_five, nullptr);
        if (place == "contained")
            return (cml_contained)(throw_five, nullptr);
        if (place == "mutex")
            return (cml_with_mutex)(cml_mutex_new(), throw_five, nullptr);
        if (place == "group")
            return (cml_with_group)(
                CML_TOGETHER, [](cml_group *, void *) -> int { throw 5; }, nullptr);
        auto ch = cml_chan_new_drop(int, 1, [](void *) { throw 5; });
        CML_TRY(cml_send(ch, 1));
        if (place == "drop")
            return cml_recv(ch, nullptr);
        if (place == "release")
            cml_release(ch);
        return 0;
    });
}

int run_on(unsigned workers, cml_fn *fn, void *arg = nullptr)
{
    cml_options options = {};
    options.workers = workers;
    options.on_failure = [](const char *, void *) {};
    return cml_run(fn, arg, &options);
}

} // namespace

// A thread that fails in a handler never frees its exception.
extern "C" const char *__lsan_default_suppressions()
{
    return "leak:__cxa_allocate_exception";
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        std::set_terminate([] { _Exit(42); });
        return thrown_by([&] { return run_on(1, std::string(argv[1]) == "main" ? throw_five : escape, argv[1]); });
    }
    for (unsigned workers : {1U, 3U})
        EXPECT(run_on(workers, [](void *) { return cml_with_group(CML_TOGETHER, crowd, nullptr); }) == CML_OK);
    EXPECT(run_on(2, [](void *) { return wait_with_exceptions(1, change_worker), 0; }) == CML_OK);
    EXPECT(run_on(2, [](void *) { return scoped_calls_pass_exceptions_on(), 0; }) == CML_OK);

    int number = 1;
    wait_with_exceptions(2, [&] { EXPECT(run_on(1, throw_and_wait, &number) == CML_OK); });
    wait_with_exceptions(3, [] { choose_among_handlers(10); });
    bool is_clean = false;
    EXPECT(run_on(1, outlive_failure, &is_clean) == CML_FAILED && is_clean);
}
