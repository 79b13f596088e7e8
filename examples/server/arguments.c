/* A server's command line. */
#include "server.h"

#include <ctype.h>
#include <getopt.h>
#include <stdlib.h>

enum { SHARED_OPTIONS = 3, MOST_OWN_OPTIONS = 8 };

/* Returns -1 unless the text is a number from 0 to most. */
static long long parse_number(const char *text, long long most)
{
    char *end = NULL;
    const long long number = strtoll(text, &end, 10);
    return isdigit((unsigned char)text[0]) && *end == '\0' && number <= most ? number : -1;
}

bool parse_port(const char *text, uint16_t *port)
{
    const long long number = parse_number(text, UINT16_MAX);
    *port = (uint16_t)number;
    return number >= 0;
}

static bool parse_option(Server *server, int option, const char *value)
{
    switch (option) {
    case 'h':
        server->host = value;
        return true;
    case 'i':
        server->idle_limit = CML_MS(parse_number(value, INT32_MAX));
        return server->idle_limit > 0;
    case 'g':
        server->grace = CML_MS(parse_number(value, INT32_MAX));
        return server->grace >= 0;
    default: /* the index of one of the server's own options, or '?' */
        if (!server->options || option >= MOST_OWN_OPTIONS)
            return false;
        *server->options[option].value = value;
        return true;
    }
}

char **server_parse_arguments(Server *server, int argc, char **argv, int more_operands)
{
    struct option options[SHARED_OPTIONS + MOST_OWN_OPTIONS + 1] = {
        {.name = "host", .has_arg = required_argument, .val = 'h'},
        {.name = "idle", .has_arg = required_argument, .val = 'i'},
        {.name = "grace", .has_arg = required_argument, .val = 'g'},
    };
    for (int i = 0; server->options && server->options[i].name && i < MOST_OWN_OPTIONS; i++)
        options[SHARED_OPTIONS + i] = (struct option){server->options[i].name, required_argument, NULL, i};
    server->host = "127.0.0.1";
    server->idle_limit = CML_SECONDS(60);
    server->grace = CML_SECONDS(10);
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;)
        if (!parse_option(server, option, optarg))
            return NULL;
    if (argc - optind != 1 + more_operands || !parse_port(argv[optind], &server->port))
        return NULL;
    return argv + optind + 1;
}
