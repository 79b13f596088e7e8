/* pgpool [--database SETTINGS] [--connections N] [--patience MS] [--limit MS]: runs each line of its input as an SQL
 * statement, N at a time, and prints the rows of each after its line's number.
 *
 * --patience is how long a statement waits for a connection. --limit is how long it may then take, connecting included,
 * before it is canceled on the server. Ctrl-C cancels them all. Without --database, libpq's defaults hold: PGHOST and
 * the like, or the local socket. */
#include <getopt.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../command_line.h"
#include "pool.h"

enum { MOST_CONNECTIONS = 1000, LONGEST_LINE = 16 << 20 };

typedef struct {
    const char *settings;
    int connections, patience_ms, limit_ms;
    Pool pool;
    atomic_bool some_failed;
} Script;

typedef struct {
    Script *script;
    long number;
    char *sql;
    Connection connection;
} Statement;

static void report_failure(const Statement *statement, const char *reason)
{
    printf("%ld: failed: %s\n", statement->number, reason);
    statement->script->some_failed = true;
}

/* The lock of a FILE belongs to the OS thread, so nothing may wait while it is held. */
static void print_rows(long number, const PGresult *result)
{
    flockfile(stdout);
    for (int row = 0; row < PQntuples(result); row++) {
        printf("%ld: ", number);
        for (int column = 0; column < PQnfields(result); column++)
            printf("%s%s", column > 0 ? "|" : "", PQgetvalue(result, row, column));
        putchar('\n');
    }
    funlockfile(stdout);
}

static int execute(void *arg)
{
    Statement *statement = arg;
    PGresult *result = NULL;
    CML_TRY(connection_open(&statement->connection));
    CML_TRY(connection_query(&statement->connection, statement->sql, NULL, 0, &result));
    if (PQresultStatus(result) == PGRES_FATAL_ERROR) {
        const char *from_server = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
        report_failure(statement, from_server ? from_server : PQresultErrorMessage(result));
    } else if (PQresultStatus(result) == PGRES_COMMAND_OK) {
        printf("%ld: %s\n", statement->number, PQcmdStatus(result));
    } else {
        print_rows(statement->number, result);
    }
    PQclear(result);
    return CML_OK;
}

/* A thread, which owns the statement's text and connection. */
static int run_statement(void *arg)
{
    Statement *statement = arg;
    const int status = cml_within(CML_MS(statement->script->limit_ms), execute, statement);
    if (status != CML_OK)
        report_failure(statement, status == -EIO ? statement->connection.error : cml_strerror(status));
    pool_give_back(statement->script->pool, &statement->connection);
    free(statement->sql);
    return CML_OK;
}

/* Taking the connection before the thread starts keeps the input from running ahead of the server. */
static int start_statement(cml_group *group, Script *script, long number, const char *sql)
{
    enum { TAKEN, IMPATIENT };
    Statement statement = {.script = script, .number = number};
    const cml_choice choice =
        cml_choose(on_connection(script->pool, &statement.connection), cml_after(CML_MS(script->patience_ms)));
    CML_TRY(choice.result);
    if (choice.index == IMPATIENT) {
        report_failure(&statement, "No connection came free");
        return CML_OK;
    }
    statement.sql = strdup(sql);
    const int status = statement.sql ? cml_group_spawn_copy(group, run_statement, &statement) : -ENOMEM;
    if (status != CML_OK) {
        pool_give_back(script->pool, &statement.connection);
        free(statement.sql);
    }
    return status;
}

static int start_statements(cml_group *group, void *script)
{
    cml_stream *input = NULL;
    CML_DEFER_RELEASE(input);
    CML_TRY(cml_stream_open_standard(&input, STDIN_FILENO));
    for (long number = 1;; number++) {
        cml_line line = {.limit = LONGEST_LINE};
        const ssize_t length = cml_read_until(input, &line);
        if (length <= 0)
            return (int)length;
        CML_TRY(start_statement(group, script, number, line.text));
    }
}

static int run_script(void *arg)
{
    Script *script = arg;
    script->pool = pool_new(script->settings, script->connections);
    return script->pool ? cml_with_group(CML_TOGETHER, start_statements, script) : -ENOMEM;
}

static bool parse_option(Script *script, int option)
{
    switch (option) {
    case 'd':
        script->settings = optarg;
        return true;
    case 'c':
        return parse_count(optarg, MOST_CONNECTIONS, &script->connections);
    case 'p':
        return parse_count(optarg, INT_MAX, &script->patience_ms);
    case 'l':
        return parse_count(optarg, INT_MAX, &script->limit_ms);
    default:
        return false;
    }
}

int main(int argc, char **argv)
{
    static const struct option options[] = {
        {"database", required_argument, NULL, 'd'},
        {"connections", required_argument, NULL, 'c'},
        {"patience", required_argument, NULL, 'p'},
        {"limit", required_argument, NULL, 'l'},
        {0},
    };
    Script script = {.settings = "", .connections = 4, .patience_ms = 60000, .limit_ms = 30000};
    bool is_valid = true;
    for (int option; is_valid && (option = getopt_long(argc, argv, "", options, NULL)) != -1;)
        is_valid = parse_option(&script, option);
    if (!is_valid || optind < argc) {
        fputs("usage: pgpool [--database SETTINGS] [--connections N] [--patience MS] [--limit MS] <SQL\n", stderr);
        return EXIT_USAGE;
    }
    const int status = run_command("pgpool", run_script, &script);
    return status == EXIT_SUCCESS && script.some_failed ? EXIT_FAILURE : status;
}
