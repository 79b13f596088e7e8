/* A lock implemented by a server thread. Acquiring the lock is an event, so a client can take the first of two locks,
 * or give up after a while. A nack tells the server that a client has withdrawn. */
#include <cml.h>
#include <stdio.h>
#include <stdlib.h>

enum { CLIENTS = 8, PAGES_EACH = 1000 };

typedef struct {
    cml_chan(bool) grant; /* a rendezvous: the lock changes hands only if the client's choice commits to it */
    cml_nack *withdrawn;
} Request;

typedef struct {
    cml_chan(Request) requests;
    cml_chan(bool) unlocks;
    int granted, withdrawn; /* written by the server alone */
} Lock;

static void release_request(void *arg)
{
    const Request *request = arg;
    cml_release(request->grant);
    cml_release(request->withdrawn);
}

/* Serves the requests in order of arrival, until their channel is closed. */
static int serve(void *arg)
{
    enum { GRANTED, WITHDRAWN };
    Lock *lock = arg;
    for (;;) {
        Request request;
        CML_TRY(cml_recv(lock->requests, &request));
        const cml_choice choice = cml_choose(cml_on_send(request.grant, &(bool){true}), cml_on_nack(request.withdrawn));
        release_request(&request);
        CML_TRY(choice.result);
        if (choice.index == GRANTED) {
            lock->granted++;
            CML_TRY(cml_recv(lock->unlocks, NULL));
        } else {
            lock->withdrawn++;
        }
    }
}

static int lock_start(Lock *lock, cml_group *servers)
{
    lock->requests = cml_own(cml_chan_new_drop(Request, CML_UNBOUNDED, release_request));
    lock->unlocks = cml_own(cml_chan_new(bool, 1));
    return lock->requests && lock->unlocks ? cml_group_spawn(servers, serve, lock) : -ENOMEM;
}

/* A branch. The request is posted at once, and the first wait, for the grant, joins the choice. */
static int request_lock(void *arg)
{
    const Lock *lock = arg;
    cml_chan(bool) grant = cml_chan_new(bool, 0);
    CML_DEFER_RELEASE(grant);
    Request request = {.grant = cml_retain(grant), .withdrawn = cml_nack_new()};
    const int status = grant && request.withdrawn ? cml_try_send(lock->requests, request) : -ENOMEM;
    if (status == CML_OK)
        return cml_recv(grant, NULL);
    release_request(&request);
    return status;
}

static cml_event on_lock(Lock *lock)
{
    return cml_branch(request_lock, lock);
}

/* Unlocking is not a wait, so a canceled holder can still unlock. */
static int unlock(Lock *lock)
{
    return cml_try_send(lock->unlocks, true);
}

/* A demonstration: clients share two printers. */

typedef struct {
    Lock lock;
    int pages; /* protected by the lock */
} Printer;

static int print_pages(void *arg)
{
    Printer *printers = arg;
    for (int page = 0; page < PAGES_EACH; page++) {
        const cml_choice choice = cml_choose(on_lock(&printers[0].lock), on_lock(&printers[1].lock));
        CML_TRY(choice.result);
        Printer *printer = &printers[choice.index];
        /* Other threads run between the read and the write, so without the lock pages would go uncounted. */
        const int pages = printer->pages;
        const int status = cml_yield();
        printer->pages = pages + 1;
        CML_TRY(unlock(&printer->lock));
        CML_TRY(status);
    }
    return CML_OK;
}

static int start_clients(cml_group *clients, void *printers)
{
    for (int i = 0; i < CLIENTS; i++)
        CML_TRY(cml_group_spawn(clients, print_pages, printers));
    return CML_OK;
}

static int give_up_on_held_lock(Lock *lock)
{
    CML_TRY(cml_sync(on_lock(lock)));
    const ssize_t status = cml_sync_for(on_lock(lock), CML_MS(10));
    CML_TRY(unlock(lock));
    if (status != CML_TIMEOUT)
        return (int)status;
    puts("gave up on a held lock after 10 ms");
    return CML_OK;
}

static int share_printers(cml_group *servers, void *arg)
{
    Printer *printers = arg;
    CML_TRY(lock_start(&printers[0].lock, servers));
    CML_TRY(lock_start(&printers[1].lock, servers));
    CML_TRY(give_up_on_held_lock(&printers[0].lock));
    CML_TRY(cml_with_group(CML_TOGETHER, start_clients, printers));
    CML_TRY(cml_close(printers[0].lock.requests));
    return cml_close(printers[1].lock.requests);
}

static int run_office(void *arg)
{
    (void)arg;
    Printer printers[2] = {0};
    CML_TRY(cml_with_group(CML_TOGETHER, share_printers, printers));
    printf("%d clients printed %d pages\n", CLIENTS, printers[0].pages + printers[1].pages);
    printf("%d requests were granted and %d withdrawn\n", printers[0].lock.granted + printers[1].lock.granted,
           printers[0].lock.withdrawn + printers[1].lock.withdrawn);
    return CML_OK;
}

int main(void)
{
    const int status = cml_run(run_office, NULL, NULL);
    if (status < 0)
        fprintf(stderr, "lock_server: %s\n", cml_strerror(status));
    return status < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
