/* Times every public operation on many shapes, and prints a table. See ../README.md. */
#include "measure.h"
#include "work.h"

#include <unistd.h>

enum { COLUMNS = 4, DEFAULT_WORKERS = 2, DEFAULT_TRIAL_MS = 3 };

/* Caches alone make ten times the data somewhat dearer for each item, so growth is marked only beyond this factor. */
static const double growth_tolerance = 2;

static const struct shape *const families[] = {call_shapes,      channel_shapes,    choice_shapes,  thread_shapes,
                                               custodian_shapes, descriptor_shapes, latency_shapes, spread_shapes};
static const enum setting columns[COLUMNS] = {ONE_WORKER, MANY_WORKERS, PTHREADS, TWINS};

struct options {
    bool list;
    int workers, trial_ms;
    int size;       /* replaces the shapes' own sizes; 0: none */
    char **filters; /* ends with NULL */
};

struct row {
    double figures[COLUMNS]; /* 0: not measured; negative: failed */
};

static bool any_failed;

__attribute__((noreturn)) static void usage(void)
{
    fprintf(stderr,
            "usage: wide [-l] [-w WORKERS] [-t MS] [-s SIZE] [FILTER...]\n"
            "Times the shapes whose names contain a FILTER, or all of them.\n"
            "  -l  list the names instead\n"
            "  -w  the workers of the second column (%d)\n"
            "  -t  the length of a trial in milliseconds (%d)\n"
            "  -s  this size, and ten times it, in place of a shape's own\n",
            DEFAULT_WORKERS, DEFAULT_TRIAL_MS);
    _Exit(EXIT_USAGE);
}

static int count_option(void)
{
    int count = parse_count(optarg);
    if (count == 0)
        usage();
    return count;
}

static struct options parse_options(int argc, char **argv)
{
    struct options options = {.workers = DEFAULT_WORKERS, .trial_ms = DEFAULT_TRIAL_MS};
    for (int letter; (letter = getopt(argc, argv, "lw:t:s:")) != -1;) {
        if (letter == 'l')
            options.list = true;
        else if (letter == 'w')
            options.workers = count_option();
        else if (letter == 't')
            options.trial_ms = count_option();
        else if (letter == 's')
            options.size = count_option();
        else
            usage();
    }
    options.filters = argv + optind;
    return options;
}

static bool is_chosen(const struct shape *shape, const struct options *options)
{
    for (char **filter = options->filters; *filter; filter++)
        if (strstr(shape->name, *filter))
            return true;
    return !options->filters[0];
}

/* Two spaces or more part the fields, which bench/run relies on. */
static void print_label(const char *name, const char *size, const char *unit)
{
    printf("%-28s  %8s  %-16s", name, size, unit);
}

static void print_field(const char *text)
{
    printf("  %11s", text);
}

static void print_header(const struct options *options)
{
    char many[32];
    snprintf(many, sizeof many, "%d workers", options->workers);
    print_label("shape", "size", "ns per");
    print_field("1 worker");
    print_field(many);
    print_field("pthreads");
    print_field("2 at once");
    putchar('\n');
}

/* Twins suit the operations that one thread starts, and not the shapes that fill the cores by themselves. */
static bool runs_in(const struct shape *shape, enum setting setting)
{
    if (setting != TWINS)
        return shape->settings & setting;
    return (shape->settings & IN_A_RUN) == IN_A_RUN && !shape->settles && shape->rounds == 0;
}

static struct row time_row(const struct shape *shape, int64_t size, const struct options *options)
{
    struct row row = {{0}};
    for (int i = 0; i < COLUMNS; i++)
        if (runs_in(shape, columns[i]))
            row.figures[i] =
                measure(&(struct cell){shape, size, columns[i], (unsigned)options->workers, options->trial_ms * 1e6});

    char text[32];
    snprintf(text, sizeof text, "%" PRId64, size);
    print_label(shape->name, size > 0 ? text : "-", shape->per);
    for (int i = 0; i < COLUMNS; i++) {
        double figure = row.figures[i];
        const char *absent = figure < 0 ? "FAILED" : "-";
        any_failed |= figure < 0;
        if (columns[i] == TWINS)
            snprintf(text, sizeof text, "%.2fx", figure);
        else
            snprintf(text, sizeof text, "%.*f", figure < 100 ? 1 : 0, figure);
        print_field(figure > 0 ? text : absent);
    }
    putchar('\n');
    return row;
}

static void print_growth(const struct shape *shape, struct row small, struct row large)
{
    int work_growth = shape->linear ? GROWTH : 1;
    char text[32];
    snprintf(text, sizeof text, "work x%d", work_growth);
    print_label(shape->name, "growth", text);
    for (int i = 0; i < COLUMNS; i++) {
        if (columns[i] == TWINS || small.figures[i] <= 0 || large.figures[i] <= 0) {
            print_field("-");
            continue;
        }
        double growth = large.figures[i] / small.figures[i];
        snprintf(text, sizeof text, "%sx%.1f", growth > growth_tolerance * work_growth ? "! " : "", growth);
        print_field(text);
    }
    putchar('\n');
}

static void time_growth(const struct shape *shape, int64_t size, const struct options *options)
{
    struct row small = time_row(shape, size, options);
    print_growth(shape, small, time_row(shape, GROWTH * size, options));
}

static void time_shape(const struct shape *shape, const struct options *options)
{
    if (shape->sizes[0] == 0)
        time_row(shape, 0, options);
    else if (options->size > 0)
        time_growth(shape, options->size, options);
    else
        for (int i = 0; i < MAX_SIZES && shape->sizes[i] > 0; i++)
            time_growth(shape, shape->sizes[i], options);
}

int main(int argc, char **argv)
{
    struct options options = parse_options(argc, argv);
    work_calibrate();
    if (!options.list)
        print_header(&options);
    bool any_chosen = false;
    for (size_t i = 0; i < sizeof families / sizeof *families; i++) {
        for (const struct shape *shape = families[i]; shape->name; shape++) {
            if (!is_chosen(shape, &options))
                continue;
            any_chosen = true;
            if (options.list)
                puts(shape->name);
            else
                time_shape(shape, &options);
        }
    }
    if (!any_chosen) {
        fputs("wide: no shape has such a name; -l lists them\n", stderr);
        return EXIT_USAGE;
    }
    return any_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
