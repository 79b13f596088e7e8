/* The workloads through cml.hpp. */
#include <cml.hpp>
#include <string>

#include "workloads.h"

#define WORKLOAD(name) extern "C" int cxx_##name(void * /*unused*/)

static cml::channel<long> start_counter(size_t capacity)
{
    cml::channel<long> channel(capacity);
    (void)cml::spawn([channel] {
        for (long i = 0;; i++)
            CML_TRY(channel.send(i));
    });
    return channel;
}

WORKLOAD(ping_pong)
{
    const cml::channel<long> channel;
    CML_TRY(cml::spawn([channel] {
        while (const auto value = channel.recv())
            CML_TRY(channel.send(*value + 1));
        return int{CML_OK};
    }));
    for (long value = 0; value < ROUNDS;) {
        CML_TRY(channel.send(value));
        const auto reply = channel.recv();
        CML_TRY(reply.status());
        value = *reply;
    }
    return CML_OK;
}

WORKLOAD(buffered)
{
    const auto channel = start_counter(BATCH);
    while (const auto value = channel.recv())
        if (*value == ROUNDS)
            return CML_OK;
    return CML_FAILED;
}

template <class Make> static int pass_values(Make make)
{
    const cml::channel<decltype(make())> channel(BATCH);
    for (int round = 0; round < ROUNDS; round += BATCH) {
        for (int i = 0; i < BATCH; i++)
            CML_TRY(channel.send(make()));
        for (int i = 0; i < BATCH; i++)
            CML_TRY(channel.recv().status());
    }
    return CML_OK;
}

WORKLOAD(owned_values)
{
    return pass_values([] { return std::make_unique<long>(); });
}

WORKLOAD(strings)
{
    return pass_values([] { return std::string(LONG_TEXT); });
}

WORKLOAD(choice)
{
    const auto left = start_counter(0);
    const auto right = start_counter(0);
    long last = 0;
    const auto keep = [&](long value) { last = value; };
    for (int i = 0; i < ROUNDS; i++)
        CML_TRY(cml::choose(left.on_recv(keep), right.on_recv(keep)));
    return last > 0 ? CML_OK : CML_FAILED;
}

WORKLOAD(branches)
{
    const auto left = start_counter(0);
    const auto right = start_counter(0);
    for (int i = 0; i < ROUNDS; i++)
        CML_TRY(cml::choose(cml::branch([&] { return left.recv().status(); }),
                            cml::branch([&] { return right.recv().status(); })));
    return CML_OK;
}

template <class Make> static int spawn_batches(Make make)
{
    cml::group group;
    for (int round = 0; round < ROUNDS; round += BATCH) {
        for (int i = 0; i < BATCH; i++)
            CML_TRY(group.spawn(make(i)));
        CML_TRY(group.wait());
    }
    return CML_OK;
}

WORKLOAD(spawns)
{
    return spawn_batches([](int i) { return [i] { return i; }; });
}

WORKLOAD(owning_spawns)
{
    cml::channel<long> channel;
    return spawn_batches([&](int i) { return [i, channel] { return i; }; });
}

WORKLOAD(joins)
{
    for (int i = 0; i < ROUNDS; i++)
        CML_TRY(cml::thread([i] { return i; }).join().status());
    return CML_OK;
}

WORKLOAD(whole_calls)
{
    for (int i = 0; i < ROUNDS; i++)
        CML_TRY(cml::choose(cml::on_return([i] { return i; }), cml::on(cml_never())));
    return CML_OK;
}
