/* libcurl's multi interface as an event. One thread owns all of libcurl's handles, since a handle must not be used by
 * two threads at once. The transfers share connections. Call curl_global_init first. */
#ifndef CLIENT_H
#define CLIENT_H

#include <cml.h>
#include <curl/curl.h>

enum {
    MOST_TRANSFERS = 256,    /* at once; more requests wait their turn */
    LARGEST_BODY = 64 << 20, /* in bytes */
};

typedef struct Client Client;

typedef struct {
    char error[CURL_ERROR_SIZE]; /* why the transfer failed, or "" */
    long status;                 /* the HTTP status code */
    char *body;                  /* from malloc, or NULL */
    size_t size;
} Response;

typedef struct {
    Client *client;
    const char *url;
    Response response;
} Fetch;

/* Starts the client's thread, which runs until the group is canceled. The current custodian owns the client. */
int client_start(Client **out, cml_group *group);

/* Ready once the transfer has succeeded or failed. After CML_OK the caller frees the response's body. If another event
 * is chosen, the transfer is stopped. */
cml_event on_fetch(Fetch *fetch);

#endif
