/* A server that Redis's clients can talk to. It keeps nothing on disk. README.md lists its commands and limits. */
#include <cml/tls.h>
#include <stdio.h>

#include "session.h"
#include "store.h"
#include "topics.h"

static const char *failed_file = "";
static cml_tls_options tls_options = {.server = true, .failed_file = &failed_file};
static cml_tls *tls;

static int start(void)
{
    CML_TRY(table_seed());
    CML_TRY(store_start());
    CML_TRY(clients_start());
    return topics_start();
}

static bool is_loaded(int status)
{
    if (status < 0)
        fprintf(stderr, "kv: %s: %s\n", failed_file ? failed_file : "TLS", cml_strerror(status));
    return status == CML_OK;
}

static void reload(void)
{
    if (tls && is_loaded(cml_tls_reload(tls, &tls_options)))
        fputs("kv: reloaded the certificates\n", stderr);
}

int main(int argc, char **argv)
{
    const char *tls_port = NULL;
    const ServerOption options[] = {
        {"tls-port", &tls_port},
        {"certificate", &tls_options.certificate},
        {"key", &tls_options.key},
        {"client-authority", &tls_options.trusted},
        {NULL, NULL},
    };
    Server server = {.name = "kv", .options = options, .start = start, .reload = reload, .serve = serve_client};
    const bool is_valid = server_parse_arguments(&server, argc, argv, 0) &&
                          (tls_port ? tls_options.certificate && parse_port(tls_port, &server.second_port)
                                    : !tls_options.certificate && !tls_options.key && !tls_options.trusted);
    if (!is_valid) {
        fputs("usage: kv [--tls-port PORT --certificate FILE [--key FILE] [--client-authority FILE]]\n"
              "          " SERVER_USAGE "\n",
              stderr);
        return EXIT_FAILURE;
    }
    if (tls_port && !is_loaded(cml_tls_new(&tls, &tls_options)))
        return EXIT_FAILURE;
    server.has_second_port = tls_port != NULL;
    server.arg = tls;
    const int status = server_run(&server);
    cml_release(tls);
    return status;
}
