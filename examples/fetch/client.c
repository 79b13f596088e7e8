/* libcurl says which sockets to watch and when to call it back. The sockets go into an epoll set, so the client's
 * thread waits on one descriptor, registered once, however many sockets there are. */
#include "client.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

/* The client holds its own URL and references, since the caller may have gone. */
typedef struct {
    char *url;
    cml_chan(Response) reply;
    cml_nack *abandoned;
} Request;

typedef struct {
    Request request;
    Response response;
    size_t capacity; /* of the body */
    CURL *easy;
} Transfer;

struct Client {
    cml_chan(Request) requests;
    /* Only the client's thread uses the remaining fields. */
    CURLM *multi;
    int sockets;
    cml_borrowed *borrowed_sockets;
    cml_time alarm;
    Transfer *transfers[MOST_TRANSFERS];
    int count;
};

static void release_request(void *arg)
{
    const Request *request = arg;
    free(request->url);
    cml_release(request->reply);
    cml_release(request->abandoned);
}

static void release_response(void *response)
{
    free(((Response *)response)->body);
}

/* libcurl's callbacks. They must not wait, or the thread could change OS threads in the middle of libcurl. */

static int watch_socket(CURL *easy, curl_socket_t socket, int wanted, void *arg, void *socket_arg)
{
    (void)easy;
    (void)socket_arg;
    const Client *client = arg;
    epoll_ctl(client->sockets, EPOLL_CTL_DEL, socket, NULL); /* fails, harmlessly, for a new socket */
    if (wanted == CURL_POLL_REMOVE)
        return 0;
    struct epoll_event event = {
        .events = (wanted & CURL_POLL_IN ? EPOLLIN : 0) | (wanted & CURL_POLL_OUT ? EPOLLOUT : 0),
        .data.fd = socket,
    };
    return epoll_ctl(client->sockets, EPOLL_CTL_ADD, socket, &event);
}

static int set_alarm(CURLM *multi, long milliseconds, void *arg)
{
    (void)multi;
    Client *client = arg;
    client->alarm = milliseconds < 0 ? CML_FOREVER : cml_now() + CML_MS(milliseconds);
    return 0;
}

static size_t store_body(const char *bytes, size_t one, size_t size, void *arg)
{
    (void)one;
    Transfer *transfer = arg;
    Response *response = &transfer->response;
    if (size == 0)
        return 0;
    if (size > LARGEST_BODY - response->size) {
        snprintf(response->error, sizeof response->error, "The body is larger than %d bytes", LARGEST_BODY);
        return CURL_WRITEFUNC_ERROR;
    }
    if (size > transfer->capacity - response->size) {
        transfer->capacity = 2 * (response->size + size);
        char *larger = realloc(response->body, transfer->capacity);
        if (!larger)
            return CURL_WRITEFUNC_ERROR;
        response->body = larger;
    }
    memcpy(response->body + response->size, bytes, size);
    response->size += size;
    return size;
}

/* The client's thread. */

/* After an error of the multi handle itself, libcurl lets no transfer continue. */
static int check_multi(CURLMcode code)
{
    if (code == CURLM_OK)
        return CML_OK;
    fprintf(stderr, "libcurl: %s\n", curl_multi_strerror(code));
    return -EIO;
}

static bool configure(Transfer *transfer)
{
    CURL *easy = transfer->easy;
    /* NOSIGNAL is for any program with threads. Without QUICK_EXIT, stopping a transfer waits for its name lookup. */
    return curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https") == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_FOLLOWLOCATION, 1L) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_MAXREDIRS, 10L) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, store_body) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_URL, transfer->request.url) == CURLE_OK;
}

static int add_transfer(Client *client, Request *request)
{
    Transfer *transfer = malloc(sizeof *transfer);
    if (!transfer) {
        release_request(request);
        return -ENOMEM;
    }
    *transfer = (Transfer){.request = *request, .easy = curl_easy_init()};
    client->transfers[client->count++] = transfer;
    if (!transfer->easy || !configure(transfer))
        return -ENOMEM;
    return check_multi(curl_multi_add_handle(client->multi, transfer->easy));
}

static void remove_transfer(Client *client, int index)
{
    Transfer *transfer = client->transfers[index];
    client->transfers[index] = client->transfers[--client->count];
    curl_multi_remove_handle(client->multi, transfer->easy);
    curl_easy_cleanup(transfer->easy);
    release_request(&transfer->request);
    release_response(&transfer->response);
    free(transfer);
}

/* The reply's channel has room, and frees a body that nobody takes. */
static int answer(Transfer *transfer, CURLcode outcome)
{
    Response *response = &transfer->response;
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &response->status);
    if (outcome != CURLE_OK && response->error[0] == '\0')
        snprintf(response->error, sizeof response->error, "%s", curl_easy_strerror(outcome));
    CML_TRY(cml_try_send(transfer->request.reply, *response));
    response->body = NULL;
    return CML_OK;
}

static int answer_finished(Client *client)
{
    int left = 0;
    for (const CURLMsg *message; (message = curl_multi_info_read(client->multi, &left));) {
        if (message->msg != CURLMSG_DONE)
            continue;
        int index = 0;
        while (client->transfers[index]->easy != message->easy_handle)
            index++;
        CML_TRY(answer(client->transfers[index], message->data.result));
        remove_transfer(client, index);
    }
    return CML_OK;
}

/* With an empty mask, libcurl asks the socket what is ready. */
static int act_on(Client *client, curl_socket_t socket)
{
    int running = 0;
    return check_multi(curl_multi_socket_action(client->multi, socket, 0, &running));
}

typedef struct {
    int sockets;
    struct epoll_event ready[MOST_TRANSFERS];
} Survey;

/* An operation's step. Returns the count of sockets that it has put in `ready`. */
static int find_ready_sockets(void *arg)
{
    Survey *survey = arg;
    const int count = epoll_wait(survey->sockets, survey->ready, MOST_TRANSFERS, 0);
    return count > 0 ? count : CML_AGAIN;
}

static int serve_sockets(Client *client, const Survey *survey, ssize_t count)
{
    for (ssize_t i = 0; i < count; i++)
        CML_TRY(act_on(client, survey->ready[i].data.fd));
    return CML_OK;
}

static int serve_one_event(Client *client)
{
    enum { REQUEST, SOCKETS, ALARM, FIRST_NACK };
    Request request;
    Survey survey = {.sockets = client->sockets};
    cml_event events[FIRST_NACK + MOST_TRANSFERS];
    events[REQUEST] = client->count < MOST_TRANSFERS ? cml_on_recv(client->requests, &request) : cml_never();
    events[SOCKETS] = cml_on_operation(client->borrowed_sockets, CML_WANT_READ, find_ready_sockets, &survey);
    events[ALARM] = cml_at(client->alarm);
    for (int i = 0; i < client->count; i++)
        events[FIRST_NACK + i] = cml_on_nack(client->transfers[i]->request.abandoned);

    const cml_choice choice = cml_choose_n(events, FIRST_NACK + (size_t)client->count);
    CML_TRY(choice.result);
    switch (choice.index) {
    case REQUEST:
        return add_transfer(client, &request);
    case SOCKETS:
        return serve_sockets(client, &survey, choice.result);
    case ALARM:
        client->alarm = CML_FOREVER;
        return act_on(client, CURL_SOCKET_TIMEOUT);
    default:
        remove_transfer(client, choice.index - FIRST_NACK);
        return CML_OK;
    }
}

static int serve(void *client)
{
    for (;;) {
        CML_TRY(serve_one_event(client));
        CML_TRY(answer_finished(client));
    }
}

static void free_client(void *arg)
{
    Client *client = arg;
    while (client->count > 0)
        remove_transfer(client, 0);
    curl_multi_cleanup(client->multi);
    cml_release(client->borrowed_sockets);
    if (client->sockets >= 0)
        close(client->sockets);
    cml_release(client->requests);
    free(client);
}

int client_start(Client **out, cml_group *group)
{
    Client *client = malloc(sizeof *client);
    if (!client)
        return -ENOMEM;
    *client = (Client){.sockets = -1, .alarm = CML_FOREVER};
    if (!cml_own_with(client, free_client))
        return -ENOMEM;
    client->sockets = epoll_create1(EPOLL_CLOEXEC);
    if (client->sockets < 0)
        return -errno;
    CML_TRY(cml_borrow(&client->borrowed_sockets, client->sockets));
    client->requests = cml_chan_new_drop(Request, CML_UNBOUNDED, release_request);
    client->multi = curl_multi_init();
    if (!client->requests || !client->multi)
        return -ENOMEM;
    CML_TRY(check_multi(curl_multi_setopt(client->multi, CURLMOPT_SOCKETFUNCTION, watch_socket)));
    CML_TRY(check_multi(curl_multi_setopt(client->multi, CURLMOPT_SOCKETDATA, client)));
    CML_TRY(check_multi(curl_multi_setopt(client->multi, CURLMOPT_TIMERFUNCTION, set_alarm)));
    CML_TRY(check_multi(curl_multi_setopt(client->multi, CURLMOPT_TIMERDATA, client)));
    *out = client;
    return cml_group_spawn(group, serve, client);
}

/* The caller's side. */

/* Consumes the request, whatever the status. */
static int post(Client *client, Request request)
{
    const int status = request.url && request.abandoned ? cml_try_send(client->requests, request) : -ENOMEM;
    if (status != CML_OK)
        release_request(&request);
    return status;
}

/* A branch. Posting is not a wait, so the request goes out at once, and the wait for the reply joins the choice. */
static int request_response(void *arg)
{
    Fetch *fetch = arg;
    cml_chan(Response) reply = cml_chan_new_drop(Response, 1, release_response);
    CML_DEFER_RELEASE(reply);
    if (!reply)
        return -ENOMEM;
    CML_TRY(post(fetch->client, (Request){strdup(fetch->url), cml_retain(reply), cml_nack_new()}));
    return cml_recv(reply, &fetch->response);
}

cml_event on_fetch(Fetch *fetch)
{
    return cml_branch(request_response, fetch);
}
