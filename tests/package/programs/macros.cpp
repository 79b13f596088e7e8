// The typed macros, as C++.
#include <cml.h>

#include <array>
#include <atomic>
#include <cstring>
#include <string>

#include "expect.h"

namespace
{

struct Point {
    int x, y;
};

struct Request {
    int number;
    cml_chan(int) reply;
};

template <class T> T take(cml_chan(T) ch)
{
    T value{};
    EXPECT(cml_recv(ch, &value) == CML_OK);
    return value;
}

void values_are_copied()
{
    cml_chan(Point) const points = cml_own(cml_chan_new(Point, 4));
    EXPECT(cml_send(points, {1, 2}) == CML_OK && cml_try_send(points, Point{3, 4}) == CML_OK);
    const Point last = {5, 6};
    EXPECT(cml_sync(cml_on_send(points, &last)) == CML_OK);
    EXPECT(take(points).y == 2 && cml_recv(points, nullptr) == CML_OK && take(points).x == 5);
    EXPECT(cml_try_recv(points, NULL) == CML_AGAIN);

    using Triple = std::array<int, 3>;
    cml_ivar(Triple) triple = cml_named(cml_ivar_new(Triple), "triple");
    cml_ivar_put(triple, {7, 8, 9});
    EXPECT(cml_ivar_try_put(triple, Triple{}) == CML_ALREADY);
    Triple first, second;
    EXPECT(cml_ivar_read(triple, &first) == CML_OK && cml_sync(cml_on_ivar(triple, &second)) == CML_OK);
    EXPECT(first[2] == 9 && first == second);
    cml_release(triple);
    cml_release(cml_ivar_new_drop(Point, nullptr));
}

void handles_are_values()
{
    cml_chan(cml_chan(long)) outer = cml_own(cml_chan_new(cml_chan(long), 1));
    auto *const inner = cml_own(cml_chan_new(long, CML_UNBOUNDED));
    EXPECT(cml_send(outer, cml_retain(inner)) == CML_OK && cml_send(inner, 'c') == CML_OK);
    EXPECT(take(take(outer)) == 'c' && cml_close(inner) == CML_OK);
    EXPECT(cml_chan_is_closed(inner));
    cml_release(inner);

    auto texts = cml_chan_new_drop(std::string *, 1, [](void *text) { delete *static_cast<std::string **>(text); });
    EXPECT(cml_send(texts, new std::string(100, 'x')) == CML_OK);
    cml_release(texts);
}

int answer(void *arg)
{
    const Request *request = static_cast<Request *>(arg);
    return cml_send(request->reply, request->number * 2);
}

// The sender is parked while its value is read, so the temporary must be there still.
void temporaries_last()
{
    const Request request = {21, cml_own(cml_chan_new(int, 0))};
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    EXPECT(cml_spawn_copy(answer, &request) == CML_OK && cml_group_spawn_copy(group, answer, &request) == CML_OK);
    EXPECT(cml_sleep(CML_MS(5)) == CML_OK);
    EXPECT(take(request.reply) == 42 && take(request.reply) == 42 && cml_group_wait(group) == CML_OK);
}

void arguments_are_evaluated_once()
{
    int count = 0, got = 0;
    auto counted = [&count](auto argument) { return count++, argument; };
    auto ints = cml_own(counted(cml_chan_new(int, 1)));
    EXPECT(cml_send(counted(ints), counted(5)) == CML_OK && count == 3);
    const cml_choice choice = cml_choose(counted(cml_never()), cml_on_recv(counted(ints), counted(&got)),
                                         cml_branch([](void *) { return cml_sleep(CML_FOREVER); }, nullptr));
    EXPECT(choice.index == 1 && got == 5 && count == 6);
    EXPECT(cml_try_choose(counted(cml_never())).result == CML_AGAIN && count == 7);
}

void batches()
{
    auto ints = cml_own(cml_chan_new(int, 16));
    const int values[] = {1, 2, 3};
    std::array<int, 12> got{};
    size_t sent = 0;
    EXPECT(cml_send_n(ints, values, 3) == 3 && cml_try_send_n(ints, values, 3) == 3);
    EXPECT(cml_sync(cml_on_send_n(ints, values, 3)) == 3 && cml_send_all(ints, values, 3, &sent) == CML_OK);
    EXPECT(cml_chan_length(ints) == 12 && cml_chan_capacity(ints) == 16);
    EXPECT(cml_recv_n(ints, got.data(), 4) == 4 && cml_try_recv_n(ints, &got[4], 4) == 4);
    EXPECT(cml_choose_first(cml_on_recv_n(ints, &got[8], 4), cml_always()).result == 4 && got[11] == 3);
    EXPECT(cml_try_choose_first(cml_never(), cml_always()).index == 1);
}

struct News {
    int number;
    std::atomic<size_t> references;
};

void broadcasts()
{
    auto points = cml_own(cml_broadcast_new(Point, 1));
    auto reader = cml_own(cml_subscribe(points));
    EXPECT(cml_send(points, {1, 2}) == CML_OK && take(reader).y == 2);

    auto drop = [](void *value) { (*static_cast<News **>(value))->references--; };
    auto wire = cml_broadcast_new_counted(News *, 1, references, drop);
    auto one = cml_subscribe(wire), other = cml_subscribe(wire);
    News news = {7, {1}};
    EXPECT(cml_send(wire, &news) == CML_OK && take(one)->number == 7 && news.references == 2);
    for (auto end : {one, other, wire})
        cml_release(end);
    EXPECT(news.references == 1);
}

void mvars()
{
    cml_mvar(int) cell = cml_own(cml_mvar_new(int));
    int value = 0;
    EXPECT(cml_mvar_put(cell, 1) == CML_OK && cml_mvar_try_put(cell, 2) == CML_AGAIN && cml_mvar_is_full(cell));
    EXPECT(cml_mvar_swap(cell, &value) == CML_OK && cml_sync(cml_on_mvar_swap(cell, &value)) == CML_OK && value == 0);
    EXPECT(cml_mvar_read(cell, nullptr) == CML_OK && cml_sync(cml_on_mvar_read(cell, &value)) == CML_OK && value == 1);
    EXPECT(cml_mvar_take(cell, &value) == CML_OK && cml_mvar_try_take(cell, &value) == CML_AGAIN);
    EXPECT(cml_sync(cml_on_mvar_put(cell, &value)) == CML_OK && cml_sync(cml_on_mvar_take(cell, nullptr)) == CML_OK);
    EXPECT(cml_own(cml_mvar_new_drop(Point, nullptr)) != nullptr);
}

void locks()
{
    cml_mutex *mutex = cml_own(cml_mutex_new());
    EXPECT(cml_condition_wait(cml_own(cml_condition_new(mutex))) == -EPERM);
    EXPECT(cml_semaphore_permits(cml_own(cml_semaphore_new(2))) == 2);
    EXPECT(cml_barrier_wait(cml_own(cml_barrier_new(1))) == 1);
}

void handles_and_transports()
{
    cml_thread *thread = nullptr;
    int result = 0;
    EXPECT(cml_thread_start(
               &thread, nullptr, [](void *) { return 7; }, nullptr) == CML_OK);
    EXPECT(cml_join(cml_own(thread), &result) == CML_OK && result == 7);
    cml_stream *stream = nullptr;
    const cml_transport empty = {};
    EXPECT(cml_stream_open_with(&stream, nullptr, &empty, nullptr) == -EINVAL);
}

void calls_and_scopes()
{
    static const char key = 0;
    const auto read = [](void *) { return *static_cast<int *>(cml_value(&key)); };
    int value = 4;
    EXPECT(cml_with_value(&key, &value, read, nullptr) == 4);

    const auto give = [](void *number) { return *static_cast<int *>(number); };
    cml_racer racers[] = {{give, &value, 0, 0}};
    EXPECT(cml_sync(cml_on_return(give, &value)) == 4 && cml_race(racers, 1) == 0);

    cml_thread *thread = nullptr;
    CML_DEFER_RELEASE(thread);
    EXPECT(cml_thread_start(&thread, nullptr, give, &value) == CML_OK && cml_join(thread, nullptr) == CML_OK);

    cml_mutex *const mutex = cml_mutex_new();
    CML_DEFER_RELEASE(mutex);
    EXPECT(cml_mutex_lock(mutex) == CML_OK);
    CML_DEFER_UNLOCK(mutex);
    auto news = cml_broadcast_new(int, CML_CUT_OFF_AT(2));
    CML_DEFER_RELEASE(news);
    EXPECT(cml_chan_capacity(news) == 2);
}

struct Flag {
    CML_OBJECT_HEADER;
    bool is_set;
};

void own_objects()
{
    cml_object_type type = {};
    type.is_ready = [](const void *flag, int64_t) { return static_cast<const Flag *>(flag)->is_set; };
    type.commit = [](void *, int64_t request, void *) { return static_cast<int>(request); };
    Flag *flag = cml_own(cml_named(cml_object_new(Flag, &type), "a flag"));
    cml_release(cml_retain(flag));
    EXPECT(cml_try_choose(cml_on_object(flag, 7, nullptr)).result == CML_AGAIN);
    const auto set = [](void *object, void *) { return static_cast<int>(static_cast<Flag *>(object)->is_set = true); };
    EXPECT(cml_object_update(flag, set, nullptr) == 1);
    EXPECT(cml_sync(cml_on_object(flag, 7, nullptr)) == 7);
    EXPECT(cml_close(flag) == CML_OK);
}

int use_macros(void *)
{
    values_are_copied();
    handles_are_values();
    temporaries_last();
    arguments_are_evaluated_once();
    batches();
    calls_and_scopes();
    broadcasts();
    mvars();
    locks();
    own_objects();
    handles_and_transports();
    const cml_spawn_options options = {};
    CML_TRY(cml_spawn_with(
        &options, [](void *) { return 0; }, nullptr));
    CML_TRY(cml_spawn([](void *) { return cml_yield(); }, nullptr));
    return CML_OK;
}

} // namespace

int main()
{
    cml_process_options child = {};
    child.output.kind = CML_STDIO_PIPE;
    EXPECT(child.output.kind != child.input.kind && std::strcmp(cml_version(), CML_VERSION) == 0);
    EXPECT(cml_run(use_macros, nullptr, nullptr) == CML_OK);
}
