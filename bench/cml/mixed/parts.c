#include "parts.h"

enum { REQUEST_CAPACITY = 64 };

struct member {
    void (*body)(int64_t index);
    int64_t index;
};

static int run_member(void *arg)
{
    const struct member *member = arg;
    member->body(member->index);
    return CML_OK;
}

void run_all(int64_t count, void (*body)(int64_t index))
{
    cml_group *group = allocated(cml_group_new(CML_TOGETHER));
    for (int64_t index = 0; index < count; index++)
        must(cml_group_spawn_copy(group, run_member, &(struct member){body, index}));
    must(cml_group_wait(group));
    cml_release(group);
}

int source(void *part)
{
    const struct part *own = part;
    for (int64_t value = 1; value <= given.n; value++)
        put(own->out, work(value, own->cost));
    return cml_close(own->out);
}

static int stage(void *arg)
{
    const struct part *part = arg;
    for (int64_t value; cml_recv(part->in, &value) == CML_OK;)
        put(part->out, work(value, part->cost));
    return CML_OK;
}

void start_stages(int count, struct part part)
{
    for (int i = 0; i < count; i++)
        start(stage, part);
}

int64_t drain(int_chan from, int64_t count)
{
    int64_t all = 0;
    for (int64_t i = 0; i < count; i++)
        all ^= get(from);
    return all;
}

struct responder {
    request_chan requests;
    int64_t cost;
};

static int respond(void *arg)
{
    const struct responder *responder = arg;
    for (struct request request; cml_recv(responder->requests, &request) == CML_OK;)
        put(request.reply, work(request.value, responder->cost));
    return CML_OK;
}

request_chan start_responders(int count, int64_t cost)
{
    struct responder responder = {allocated(cml_chan_new(struct request, REQUEST_CAPACITY)), cost};
    for (int i = 0; i < count; i++)
        must(cml_spawn_copy(respond, &responder));
    return responder.requests;
}
