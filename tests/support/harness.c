/* The main function of every test program. CK_RUN_CASE=NAME runs one test; CK_FORK=no suits a debugger.
 * CML_TEST_WORKERS=N replaces the usual worker counts by N. */
#include "harness.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { TIME_LIMIT_SECONDS = 60, USUAL_COUNTS = 3 };

static const unsigned worker_counts[USUAL_COUNTS] = {1, 2, 8};
static unsigned current_workers;
static TestCase *first_test, **last_link = &first_test;

void harness_register(TestCase *test)
{
    *last_link = test;
    last_link = &test->next;
}

unsigned test_workers(void)
{
    return current_workers;
}

int test_run(cml_fn *fn, void *arg)
{
    return cml_run(fn, arg, &(cml_options){.workers = current_workers});
}

int64_t setting(const char *name, int64_t usual)
{
    const char *text = getenv(name);
    if (!text)
        return usual;
    char *end = NULL;
    const int64_t number = strtoll(text, &end, 10);
    if (end == text || *end != '\0' || number <= 0)
        harness_fail(__FILE__, __LINE__, "%s is '%s', but must be a positive number", name, text);
    return number;
}

void harness_enter(int iteration, void (*body)(void))
{
    current_workers = iteration < USUAL_COUNTS ? worker_counts[iteration] : (unsigned)setting("CML_TEST_WORKERS", 1);
    body();
}

static int call_body(void *arg)
{
    void (*const *body)(void) = arg;
    (*body)();
    return CML_OK;
}

static void expect_run_to_succeed(int status)
{
    if (status != CML_OK)
        harness_fail(__FILE__, __LINE__, "the run gave %s: %s", cml_strerror(status), cml_run_error());
}

void harness_run_green(void (*body)(void))
{
    expect_run_to_succeed(test_run(call_body, &body));
}

/* With a seed, no turn ends by time, however long the kernel keeps the worker waiting. */
void harness_run_in_order(void (*body)(void))
{
    const cml_options options = {.workers = 1, .seed = (uint64_t)setting("CML_SEED", cml_now())};
    expect_run_to_succeed(cml_run(call_body, &body, &options));
}

void harness_fail(const char *file, int line, const char *format, ...)
{
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    ck_abort_msg("%s:%d: on %u workers: %s", file, line, current_workers, message);
    abort();
}

int main(int argc, char **argv)
{
    Suite *suite = suite_create(argc > 0 ? argv[0] : "libcml");
    const bool has_own_count = getenv("CML_TEST_WORKERS") != NULL;
    for (const TestCase *test = first_test; test; test = test->next) {
        const int first = test->on_each_worker_count && has_own_count ? USUAL_COUNTS : 0;
        const int end = test->on_each_worker_count && !has_own_count ? USUAL_COUNTS : first + 1;
        TCase *group = tcase_create(test->test.name);
        tcase_set_tags(group, test->test.name); /* for CK_EXCLUDE_TAGS */
        tcase_set_timeout(group, TIME_LIMIT_SECONDS);
        tcase_add_loop_test_raise_signal(group, &test->test, test->ending_signal, first, end);
        suite_add_tcase(suite, group);
    }
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    const bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
