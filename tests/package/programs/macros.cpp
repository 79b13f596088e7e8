// The typed macros, as C++.
#include <cml.h>

#include <array>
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
    auto triple = cml_named(cml_ivar_new(Triple), "triple");
    cml_ivar_put(triple, {7, 8, 9});
    EXPECT(cml_ivar_try_put(triple, Triple{}) == CML_ALREADY);
    Triple first, second;
    EXPECT(cml_ivar_read(triple, &first) == CML_OK && cml_sync(cml_on_ivar(triple, &second)) == CML_OK);
    EXPECT(first[2] == 9 && first == second);
    cml_release(triple);
}

void handles_are_values()
{
    cml_chan(cml_chan(long)) outer = cml_own(cml_chan_new(cml_chan(long), 1));
    auto *const inner = cml_own(cml_chan_new(long, CML_UNBOUNDED));
    EXPECT(cml_send(outer, cml_retain(inner)) == CML_OK && cml_send(inner, 'c') == CML_OK);
    EXPECT(take(take(outer)) == 'c' && cml_close(inner) == CML_OK);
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

int use_macros(void *)
{
    values_are_copied();
    handles_are_values();
    temporaries_last();
    arguments_are_evaluated_once();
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
