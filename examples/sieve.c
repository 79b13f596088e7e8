/* sieve [COUNT]: prints the first primes. Numbers flow through a chain of threads, one for each prime so far. */
#include <cml.h>
#include <stdio.h>
#include <stdlib.h>

enum { DEFAULT_COUNT = 25 };

typedef cml_chan(long) Numbers;

typedef struct {
    long prime;
    Numbers in;
    Numbers out;
} Filter;

static int count_from_two(void *arg)
{
    Numbers out = arg;
    for (long number = 2;; number++)
        CML_TRY(cml_send(out, number));
}

static int drop_multiples(void *arg)
{
    const Filter *filter = arg;
    for (;;) {
        long number;
        CML_TRY(cml_recv(filter->in, &number));
        if (number % filter->prime != 0)
            CML_TRY(cml_send(filter->out, number));
    }
}

/* Returning cancels the whole chain, and then releases the owned channels. */
static int print_primes(void *arg)
{
    const long *count = arg;
    Numbers chain_end = cml_own(cml_chan_new(long, 0));
    if (!chain_end)
        return -ENOMEM;
    CML_TRY(cml_spawn(count_from_two, chain_end));

    for (long i = 0; i < *count; i++) {
        Filter filter = {.in = chain_end, .out = cml_own(cml_chan_new(long, 0))};
        if (!filter.out)
            return -ENOMEM;
        CML_TRY(cml_recv(chain_end, &filter.prime));
        if (printf("%ld\n", filter.prime) < 0)
            return -errno;
        CML_TRY(cml_spawn_copy(drop_multiples, &filter));
        chain_end = filter.out;
    }
    return fflush(stdout) == 0 ? CML_OK : -errno;
}

static bool parse_count(const char *text, long *count)
{
    char *end;
    errno = 0;
    *count = strtol(text, &end, 10);
    return errno == 0 && end != text && *end == '\0' && *count >= 0;
}

int main(int argc, char **argv)
{
    long count = DEFAULT_COUNT;
    if (argc > 2 || (argc == 2 && !parse_count(argv[1], &count))) {
        fputs("usage: sieve [COUNT]\n", stderr);
        return EXIT_FAILURE;
    }
    const int status = cml_run(print_primes, &count, NULL);
    if (status < 0)
        fprintf(stderr, "sieve: %s\n", cml_strerror(status));
    return status < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
