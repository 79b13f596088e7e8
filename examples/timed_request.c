/* A request races a time limit. If the limit passes, a nack tells the server to stop working on the request. */
#include <cml.h>
#include <stdio.h>
#include <stdlib.h>

/* The server holds its own references, since the client may have gone. */
typedef struct {
    int number;
    cml_chan(int) reply;
    cml_nack *abandoned;
} Request;

typedef cml_chan(Request) Requests;

typedef struct {
    Requests server;
    int number;
    int square;
} Call;

static void release_request(void *arg)
{
    const Request *request = arg;
    cml_release(request->reply);
    cml_release(request->abandoned);
}

/* The work takes `number` milliseconds. The client may give up during the work, or just after. */
static int answer(const Request *request)
{
    enum { PROCEED, ABANDONED };
    const int square = request->number * request->number;
    cml_choice choice = cml_choose(cml_after(CML_MS(request->number)), cml_on_nack(request->abandoned));
    if (choice.index == PROCEED)
        choice = cml_choose(cml_on_send(request->reply, &square), cml_on_nack(request->abandoned));
    if (choice.index == ABANDONED)
        printf("server: heard the nack, and stopped working on %d\n", request->number);
    return (int)choice.result;
}

/* Ends with CML_CLOSED, which a group does not count as an error. */
static int serve(void *arg)
{
    Requests requests = arg;
    for (;;) {
        Request request;
        CML_TRY(cml_recv(requests, &request));
        const int status = answer(&request);
        release_request(&request);
        CML_TRY(status);
    }
}

/* A branch. cml_try_send is not a wait, so the request goes out at once, and the wait for the reply joins the
 * choice. */
static int call_server(void *arg)
{
    Call *call = arg;
    cml_chan(int) reply = cml_chan_new(int, 0);
    CML_DEFER_RELEASE(reply);
    Request request = {.number = call->number, .reply = cml_retain(reply), .abandoned = cml_nack_new()};
    const int status = reply && request.abandoned ? cml_try_send(call->server, request) : -ENOMEM;
    if (status == CML_OK)
        return cml_recv(reply, &call->square);
    release_request(&request);
    return status;
}

static int ask(Requests server, int number, int limit_ms)
{
    printf("client: asks for the square of %d within %d ms\n", number, limit_ms);
    Call call = {.server = server, .number = number};
    const ssize_t status = cml_sync_for(cml_branch(call_server, &call), CML_MS(limit_ms));
    if (status == CML_OK)
        printf("client: got %d\n", call.square);
    else if (status == CML_TIMEOUT)
        printf("client: gave up on %d\n", number);
    else
        return (int)status;
    return CML_OK;
}

static int converse(cml_group *group, void *arg)
{
    Requests server = arg;
    CML_TRY(cml_group_spawn(group, serve, server));
    CML_TRY(ask(server, 12, 10000));
    CML_TRY(ask(server, 40000, 200));
    /* Without the nack, this request would wait 40 s behind the previous request. */
    CML_TRY(ask(server, 7, 10000));
    return cml_close(server);
}

static int start(void *arg)
{
    (void)arg;
    Requests server = cml_own(cml_chan_new_drop(Request, CML_UNBOUNDED, release_request));
    return server ? cml_with_group(CML_TOGETHER, converse, server) : -ENOMEM;
}

int main(void)
{
    const int status = cml_run(start, NULL, NULL);
    if (status < 0)
        fprintf(stderr, "timed_request: %s\n", cml_strerror(status));
    return status < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
