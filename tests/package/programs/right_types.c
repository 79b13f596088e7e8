/* Unusual but right uses of the macros, which the type checks must let through. */
#include <cml.h>

#include "expect.h"

typedef struct {
    int x, y;
} Point;

static int nothing(void *arg)
{
    (void)arg;
    return CML_OK;
}

static void send_pointers(void)
{
    char text[] = "text";
    void *anything = text;
    cml_chan(const char *) texts = cml_own(cml_chan_new(const char *, CML_UNBOUNDED));
    EXPECT(cml_send(texts, "literal") + cml_send(texts, text) + cml_send(texts, anything) == CML_OK);
    EXPECT(cml_send(texts, NULL) + cml_send(texts, 0) + cml_recv(texts, NULL) + cml_recv(texts, 0) == CML_OK);
    cml_chan(void *) things = cml_own(cml_chan_new(void *, CML_UNBOUNDED));
    EXPECT(cml_send(things, &anything) + cml_send(things, texts) + cml_recv(things, &anything) == CML_OK);
    cml_chan(cml_fn *) functions = cml_own(cml_chan_new(cml_fn *, 2));
    EXPECT(cml_send(functions, nothing) + cml_send(functions, &nothing) == CML_OK);
    cml_chan(cml_chan(void *)) channels = cml_own(cml_chan_new(cml_chan(void *), 1));
    EXPECT(cml_send(channels, cml_own(cml_retain(things))) == CML_OK);
    cml_chan(bool) flags = cml_own(cml_chan_new(bool, 1));
    EXPECT(cml_send(flags, anything) == CML_OK);
}

static void send_other_values(void)
{
    const struct {
        unsigned bits : 3;
    } packed = {5};

    _Atomic int shared = 1;
    cml_chan(double) numbers = cml_own(cml_chan_new(double, CML_UNBOUNDED));
    EXPECT(cml_send(numbers, packed.bits) + cml_send(numbers, shared) == CML_OK);
    cml_chan(Point) points = cml_own(cml_chan_new(Point, 1));
    cml_chan(int) statuses = cml_own(cml_chan_new(int, 1));
    EXPECT(cml_send(statuses, cml_send(points, (Point){1, 2})) == CML_OK);
}

static void evaluate_once(void)
{
    int uses = 0;
    cml_chan(int) const channels[] = {cml_own(cml_chan_new(int, 1))};
    cml_release(cml_named(cml_retain(channels[uses++]), "name"));
    EXPECT(uses == 1);
    cml_retain(channels[0]);
    cml_own(channels[0]);
    EXPECT(cml_send(channels[0], uses++) == CML_OK && uses == 2);
}

static void spawn_and_choose(int size)
{
    static const Point point = {1, 2};
    static Point *_Atomic shared;
    char name[8] = "name";
    int row[size];
    row[0] = 0;
    EXPECT(cml_spawn_with(&(cml_spawn_options){.name = "name", .pinned = true}, nothing, &point) == CML_OK);
    EXPECT(cml_spawn_copy(nothing, &(Point){1, 2}) + cml_spawn_copy(nothing, (int[]){1}) == CML_OK);
    EXPECT(cml_spawn_copy(nothing, &point) + cml_spawn_copy(nothing, &name) + cml_spawn_copy(nothing, &row) == CML_OK);
    EXPECT(cml_shielded(nothing, name) + cml_shielded(nothing, shared) + cml_shielded(nothing, 0) == CML_OK);
    EXPECT(cml_shielded(NULL, "literal") == -EINVAL);
    const cml_event never = cml_never();
    EXPECT(cml_choose(never, size ? cml_branch(nothing, &(Point){1, 2}) : never, ).index == 1);
}

static int start(void *arg)
{
    send_pointers();
    send_other_values();
    evaluate_once();
    spawn_and_choose(arg ? 2 : 1);
    return CML_OK;
}

int main(void)
{
    return cml_run(start, NULL, &(cml_options){.workers = 1, .seed = 1});
}
