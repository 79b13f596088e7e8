#include "crew.h"

#include <pthread.h>

struct member {
    pthread_t thread;
    cml_fn *fn;
    void *arg;
    struct member *older;
};

struct crew crew_new(bool green)
{
    return (struct crew){.group = green ? allocated(cml_group_new(CML_TOGETHER)) : NULL};
}

static void *run_member(void *arg)
{
    const struct member *member = arg;
    must(member->fn(member->arg));
    return NULL;
}

void crew_start(struct crew *crew, cml_fn *fn, void *arg)
{
    if (crew->group) {
        must(cml_group_spawn(crew->group, fn, arg));
        return;
    }
    struct member *member = allocated(malloc(sizeof *member));
    *member = (struct member){.fn = fn, .arg = arg, .older = crew->newest};
    must(-pthread_create(&member->thread, NULL, run_member, member));
    crew->newest = member;
}

static int join_pthreads(void *arg)
{
    struct member *member = arg;
    while (member) {
        struct member *older = member->older;
        must(-pthread_join(member->thread, NULL));
        free(member);
        member = older;
    }
    return CML_OK;
}

void crew_join(struct crew *crew)
{
    must(crew->group ? cml_group_wait(crew->group) : cml_blocking(join_pthreads, crew->newest));
    cml_release(crew->group);
}

int stream_send(void *arg)
{
    const struct stream stream = *(struct stream *)arg;
    for (int64_t value = 0; value < stream.count; value++)
        must(cml_send(stream.values, value));
    return CML_OK;
}

int stream_recv(void *arg)
{
    const struct stream stream = *(struct stream *)arg;
    for (int64_t want = 0; want < stream.count; want++) {
        int64_t value;
        must(cml_recv(stream.values, &value));
        check(value, want);
    }
    return CML_OK;
}

struct rally rally_new(int64_t rounds)
{
    return (struct rally){int_chan_new(0), int_chan_new(0), rounds};
}

void rally_free(struct rally *rally)
{
    cml_release(rally->ping);
    cml_release(rally->pong);
}

int rally_serve(void *arg)
{
    const struct rally rally = *(struct rally *)arg;
    int64_t value = 0;
    for (int64_t round = 0; round < rally.rounds; round++) {
        CML_TRY(cml_send(rally.ping, value));
        CML_TRY(cml_recv(rally.pong, &value));
    }
    check(value, rally.rounds);
    return CML_OK;
}

int rally_answer(void *arg)
{
    const struct rally rally = *(struct rally *)arg;
    for (int64_t round = 0; round < rally.rounds; round++) {
        int64_t value;
        CML_TRY(cml_recv(rally.ping, &value));
        CML_TRY(cml_send(rally.pong, value + 1));
    }
    return CML_OK;
}
