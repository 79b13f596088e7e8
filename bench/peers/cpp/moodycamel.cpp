// moodycamel::BlockingConcurrentQueue on OS threads, with per-thread tokens
// (its fastest single-item interface). WORKERS is ignored.
#include "../../common/bench.h"

#include <concurrentqueue/blockingconcurrentqueue.h>

#include <atomic>
#include <string>
#include <thread>
#include <vector>

using Queue = moodycamel::BlockingConcurrentQueue<int64_t>;

static void produce(Queue &q, int64_t first, int64_t step, int64_t n)
{
    moodycamel::ProducerToken token(q);
    for (int64_t v = first; v < n; v += step)
        if (!q.enqueue(token, v))
            abort();
}

static int64_t consume(Queue &q, int64_t first, int64_t step, int64_t n)
{
    moodycamel::ConsumerToken token(q);
    int64_t sum = 0, item;
    for (int64_t v = first; v < n; v += step) {
        q.wait_dequeue(token, item);
        sum += item;
    }
    return sum;
}

static int64_t transfer(Queue &q, int pairs, int64_t n)
{
    std::atomic<int64_t> sum{0};
    std::vector<std::thread> threads;
    for (int k = 0; k < pairs; k++) {
        threads.emplace_back([&, k] { produce(q, k, pairs, n); });
        threads.emplace_back([&, k] { sum += consume(q, k, pairs, n); });
    }
    for (auto &thread : threads)
        thread.join();
    return sum;
}

static int64_t solo(Queue &q, int64_t n)
{
    produce(q, 0, 1, n);
    return consume(q, 0, 1, n);
}

int main(int argc, char **argv)
{
    args a = parse_args(argc, argv);
    std::string name = a.workload;
    double start = wall_ns();
    Queue q;
    int64_t sum;
    if (int pairs = parse_pairs(a.workload, "queue"))
        sum = transfer(q, pairs, a.n);
    else if (name == "queuesolo")
        sum = solo(q, a.n);
    else
        return EXIT_NO_WORKLOAD; // including queuebounded: it has no blocking enqueue
    check(sum, sum_below(a.n));
    report(a.workload, (wall_ns() - start) / a.n, "ns/msg");
}
