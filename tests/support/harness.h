/* Declares tests. Check gives each one a process of its own and a time limit. */
#ifndef TESTS_HARNESS_H
#define TESTS_HARNESS_H

#include <check.h>
#include <cml.h>

typedef struct TestCase {
    TTest test;
    bool on_each_worker_count;
    int ending_signal;
    struct TestCase *next;
} TestCase;

void harness_register(TestCase *test);

/* The worker count that the current test is to use: 1, 2 or 8, unless CML_TEST_WORKERS is set. */
unsigned test_workers(void);

/* cml_run on test_workers() workers, with default options. */
int test_run(cml_fn *fn, void *arg);

/* The number in an environment variable, for tests that have a long mode. */
int64_t setting(const char *name, int64_t usual);

#define DECLARE_TEST(name, each, signal)                                                        \
    static void name(void);                                                                     \
    static void name##_entry(int iteration)                                                     \
    {                                                                                           \
        harness_enter(iteration, name);                                                         \
    }                                                                                           \
    __attribute__((constructor)) static void name##_register(void)                              \
    {                                                                                           \
        static TestCase test = {{#name, name##_entry, __FILE__, __LINE__}, each, signal, NULL}; \
        harness_register(&test);                                                                \
    }                                                                                           \
    static void name(void)

void harness_enter(int iteration, void (*body)(void));
void harness_run_green(void (*body)(void));
void harness_run_in_order(void (*body)(void));

/* Runs on the process's own thread, once for each worker count. */
#define TEST(name) DECLARE_TEST(name, true, 0)

/* Runs once: for a test that starts no run, or picks its own worker count. */
#define SINGLE_TEST(name) DECLARE_TEST(name, false, 0)

/* As TEST, and the process must end by the signal. */
#define SIGNAL_TEST(name, signal) DECLARE_TEST(name, true, signal)

/* Runs as the main thread of a run, once for each worker count. The run must give CML_OK. */
#define GREEN_TEST(name)                \
    static void name##_body(void);      \
    TEST(name)                          \
    {                                   \
        harness_run_green(name##_body); \
    }                                   \
    static void name##_body(void)

/* Unlike Check's own assertions these make no system call when they hold, so they suit hot loops and races. */
#define EXPECT(condition) harness_expect((condition), #condition, __FILE__, __LINE__)
#define EXPECT_EQ(actual, expected) \
    harness_expect_equal((intmax_t)(actual), (intmax_t)(expected), #actual, __FILE__, __LINE__)
#define EXPECT_OK(status) EXPECT_EQ(status, CML_OK)

_Noreturn void harness_fail(const char *file, int line, const char *format, ...) __attribute__((format(printf, 3, 4)));

static inline void harness_expect(bool holds, const char *text, const char *file, int line)
{
    if (!holds)
        harness_fail(file, line, "%s does not hold", text);
}

static inline void harness_expect_equal(intmax_t actual, intmax_t expected, const char *text, const char *file,
                                        int line)
{
    if (actual != expected)
        harness_fail(file, line, "%s is %jd, not %jd", text, actual, expected);
}

#endif
