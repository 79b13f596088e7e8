// Boost.Fiber. It has no select and no socket I/O.
// State that fibers share is static or leaked: the process exits while some
// of them are still blocked.
#include "../../common/bench.h"

#include <boost/fiber/all.hpp>
#include <malloc.h>

#include <atomic>
#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

namespace fibers = boost::fibers;
using namespace std::chrono_literals;
using Rendezvous = fibers::unbuffered_channel<int64_t>;
using Buffered = fibers::buffered_channel<int64_t>; // size 2^k, holds one fewer

template <class F> static fibers::fiber start_fiber(F f, fibers::launch how = fibers::launch::post)
{
    return fibers::fiber(how, std::allocator_arg, fibers::fixedsize_stack(16 * 1024), std::move(f));
}

template <class F> static void go(F f)
{
    start_fiber(std::move(f)).detach();
}

static int64_t recv_plain(Rendezvous &c)
{
    return c.value_pop();
}

static int64_t recv_within(Rendezvous &c)
{
    int64_t v;
    if (c.pop_wait_for(v, 10s) != fibers::channel_op_status::success)
        abort();
    return v;
}

template <int64_t recv(Rendezvous &)> static double pingpong(int64_t n)
{
    double start = wall_ns();
    static Rendezvous ping, pong;
    go([n] {
        for (int64_t i = 0; i < n; i++)
            pong.push(recv(ping) + 1);
    });
    if (recv == recv_within)
        boost::this_fiber::yield(); // the partner waits first, so that the receives block
    int64_t v = 0;
    for (int64_t i = 0; i < n; i++) {
        ping.push(v);
        v = recv(pong);
    }
    check(v, n);
    return (wall_ns() - start) / n;
}

static double ring(int64_t n)
{
    constexpr int size = 503;
    double start = wall_ns();
    static Rendezvous links[size], last;
    for (int id = 0; id < size; id++)
        go([id] {
            while (int64_t token = links[id].value_pop())
                links[(id + 1) % size].push(token - 1);
            last.push(id);
        });
    links[0].push(n);
    check(last.value_pop(), n % size);
    return (wall_ns() - start) / n;
}

static double spawn(int64_t n)
{
    constexpr int wave = 1000;
    double start = wall_ns();
    std::vector<fibers::fiber> running(wave);
    int64_t slots[wave], sum = 0;
    for (int64_t base = 0; base < n; base += wave) {
        for (int i = 0; i < wave; i++)
            running[i] = start_fiber([slot = &slots[i], v = base + i] { *slot = v; });
        for (int i = 0; i < wave; i++) {
            running[i].join();
            sum += slots[i];
        }
    }
    check(sum, sum_below(n));
    return (wall_ns() - start) / n;
}

// launch::dispatch walks the tree depth first, which keeps few stacks alive.
static void start_node(std::shared_ptr<Buffered> parent, int64_t first, int64_t leaves)
{
    auto node = [parent = std::move(parent), first, leaves] {
        int64_t sum = first;
        if (leaves > 1) {
            auto c = std::make_shared<Buffered>(16);
            for (int i = 0; i < 10; i++)
                start_node(c, first + i * (leaves / 10), leaves / 10);
            sum = 0;
            for (int i = 0; i < 10; i++)
                sum += c->value_pop();
        }
        parent->push(sum);
    };
    start_fiber(std::move(node), fibers::launch::dispatch).detach();
}

static double skynet(int64_t n)
{
    double start = wall_ns();
    auto root = std::make_shared<Buffered>(16);
    start_node(root, 0, n);
    check(root->value_pop(), sum_below(n));
    return (wall_ns() - start) / ((10 * n - 1) / 9);
}

static double mpmc(int64_t n)
{
    double start = wall_ns();
    static Buffered c(1024), sums(8);
    for (int k = 0; k < 4; k++) {
        go([k, n] {
            for (int64_t v = k; v < n; v += 4)
                c.push(v);
        });
        go([k, n] {
            int64_t sum = 0;
            for (int64_t v = k; v < n; v += 4)
                sum += c.value_pop();
            sums.push(sum);
        });
    }
    int64_t sum = 0;
    for (int k = 0; k < 4; k++)
        sum += sums.value_pop();
    check(sum, sum_below(n));
    return (wall_ns() - start) / n;
}

static double sieve(int64_t n)
{
    int64_t want = nth_prime(n), prime = 0;
    double start = wall_ns();
    auto *links = new Rendezvous[n + 1];
    go([links] {
        for (int64_t v = 2;; v++)
            links[0].push(v);
    });
    for (int64_t i = 0; i < n; i++) {
        prime = links[i].value_pop();
        go([prime, in = &links[i], out = &links[i + 1]] {
            for (;;)
                if (int64_t v = in->value_pop(); v % prime != 0)
                    out->push(v);
        });
    }
    check(prime, want);
    return (wall_ns() - start) / 1e6;
}

static double pool(int64_t n)
{
    int64_t want = pool_checksum(n), all = 0;
    double start = wall_ns();
    static Buffered jobs(64), results(64);
    go([n] {
        for (int64_t job = 1; job <= n; job++)
            jobs.push(job);
    });
    for (int w = 0; w < 8; w++)
        go([] {
            for (;;)
                results.push(pool_work(jobs.value_pop()));
        });
    for (int64_t i = 0; i < n; i++)
        all ^= results.value_pop();
    check(all, want);
    return (wall_ns() - start) / n;
}

static double sleepers(int64_t n)
{
    double start = cpu_ns();
    std::atomic<int64_t> total{0};
    std::vector<fibers::fiber> running;
    for (int64_t i = 0; i < n; i++)
        running.push_back(start_fiber([i, &total] {
            int64_t slept = 0;
            for (int j = 0; j < 10; j++) {
                int64_t ms = 1 + (i + j) % 10;
                boost::this_fiber::sleep_for(std::chrono::milliseconds(ms));
                slept += ms;
            }
            total += slept;
        }));
    for (auto &fiber : running)
        fiber.join();
    check(total, 55 * n);
    return (cpu_ns() - start) / (10 * n);
}

static double parked(int64_t n)
{
    double before = memory_bytes();
    static Rendezvous c;
    static std::atomic<int64_t> waiting{0};
    for (int64_t i = 0; i < n; i++)
        go([] {
            waiting++;
            c.value_pop();
            waiting--;
        });
    while (waiting < n)
        boost::this_fiber::sleep_for(1ms);
    boost::this_fiber::sleep_for(100ms);
    check(waiting, n);
    return (memory_bytes() - before) / n;
}

// One worker keeps the default round-robin scheduler; more steal work.
static void start_workers(int workers)
{
    if (workers == 1)
        return;
    for (int i = 1; i < workers; i++)
        std::thread([workers] {
            fibers::use_scheduling_algorithm<fibers::algo::work_stealing>(workers);
            Rendezvous never;
            never.value_pop();
        }).detach();
    fibers::use_scheduling_algorithm<fibers::algo::work_stealing>(workers);
}

int main(int argc, char **argv)
{
    struct Workload {
        double (*run)(int64_t n);
        const char *unit;
    };
    const std::map<std::string, Workload> workloads = {
        {"pingpong", {pingpong<recv_plain>, "ns/roundtrip"}},
        {"ring", {ring, "ns/hop"}},
        {"spawn", {spawn, "ns/thread"}},
        {"skynet", {skynet, "ns/thread"}},
        {"timeout", {pingpong<recv_within>, "ns/roundtrip"}},
        {"mpmc", {mpmc, "ns/msg"}},
        {"sieve", {sieve, "ms"}},
        {"pool", {pool, "ns/job"}},
        {"sleepers", {sleepers, "cpu-ns/sleep"}},
        {"parked", {parked, "bytes/thread"}},
    };
    args a = parse_args(argc, argv);
    auto found = workloads.find(a.workload);
    if (found == workloads.end())
        return EXIT_NO_WORKLOAD;
    // Stacks come from malloc: keep freed ones rather than fault them in again.
    mallopt(M_TRIM_THRESHOLD, 1 << 30);
    mallopt(M_TOP_PAD, 64 << 20);
    start_workers(a.workers);
    // In a fiber of its own, because a thread's main fiber cannot migrate.
    start_fiber([&] { report(a.workload, found->second.run(a.n), found->second.unit); }).join();
}
