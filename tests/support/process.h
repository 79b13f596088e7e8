/* Measures and steers the test's own process and its threads. A call that cannot do its job fails the test. */
#ifndef TESTS_PROCESS_H
#define TESTS_PROCESS_H

#include <cml.h>
#include <stdatomic.h>

#ifdef __has_feature
#define HAS_FEATURE(feature) __has_feature(feature)
#else
#define HAS_FEATURE(feature) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || HAS_FEATURE(address_sanitizer)
#define UNDER_ASAN 1
#else
#define UNDER_ASAN 0
#endif

#if defined(__SANITIZE_THREAD__) || HAS_FEATURE(thread_sanitizer)
#define UNDER_TSAN 1
#else
#define UNDER_TSAN 0
#endif

#define UNDER_SANITIZER (UNDER_ASAN || UNDER_TSAN)

/* Sizes are signed, so that two readings can be subtracted. */
#define KIB(n) ((int64_t)(n) << 10)
#define MIB(n) ((int64_t)(n) << 20)

/* The address space that is mapped. */
int64_t process_mapped_bytes(void);

/* The memory that is resident. Sanitizers hold freed memory back, so under them prefer the heap's size. */
int64_t process_resident_bytes(void);

/* What malloc has handed out and not got back. */
int64_t process_heap_bytes(void);

/* User and system time of all OS threads. */
cml_time process_cpu_time(void);

/* How often an OS thread has gone to sleep in the kernel. Preemption does not count. */
int64_t process_sleep_count(void);

/* The OS threads that the kernel lists. One that was just joined may be listed a moment longer. */
int process_thread_count(void);

int process_descriptor_count(void);

/* The kernel's number for the calling OS thread. Unlike pthread_self, compilers cannot cache it across a wait. */
pid_t os_thread_id(void);

/* Diverts standard error until stderr_capture_end. */
void stderr_capture_begin(void);

/* Restores standard error and gives the first 64 KiB written. The text lasts until the next capture ends. */
const char *stderr_capture_end(void);

/* Runs the body in a child process, which must end by the signal, and gives its standard error. The caller must
 * be the only OS thread. */
const char *stderr_of_crash(void (*body)(void), int ending_signal);

int count_occurrences(const char *text, const char *part);

#define EXPECT_CONTAINS(text, part) expect_contains((text), (part), __FILE__, __LINE__)
void expect_contains(const char *text, const char *part, const char *file, int line);

/* Appends a string to the process's one trace, which shows the order of steps. It fits hooks and releases. */
void trace(void *step);

#define EXPECT_TRACE(steps) expect_trace((steps), __FILE__, __LINE__)
void expect_trace(const char *steps, const char *file, int line);

/* Holds the OS thread, and so the worker, with pure work. */
void spin_for(cml_time duration);

/* Holds the OS thread, and so the worker, until another party sets the flag. */
void spin_until(const atomic_bool *flag);

/* Leaves the worker free until another party sets the flag. Its waits are shielded. */
void sleep_until(const atomic_bool *flag);

/* A short shielded sleep, in which other threads most likely park or show a wrong step. No outcome may need it. */
void let_others_run(void);

/* Returns on another OS thread than it was called on. Needs a run with two workers or more. */
void change_worker(void);

/* Gives fn(arg), called in a scope whose waits already give the reason: CML_CANCELED or CML_TIMEOUT. */
int call_interrupted(int reason, cml_fn *fn, void *arg);

/* Gives fn(arg) under a limit that passes only after fn has set the flag. A loaded machine may use up a limit before
 * then, so fn may be called again with a longer one. */
int call_with_short_limit(cml_fn *fn, void *arg, const atomic_bool *begun);

/* Bodies for threads and branches. The channels are of int. */
int send_one(void *channel);
int receive_one(void *channel);
int wait_for_ever(void *unused);
int yield_for_ever(void *unused);
int fail_with(void *words);

/* Bodies that set the atomic_bool at their argument last, unless that is NULL. */
int set_flag(void *flag);
int sleep_undisturbed(void *ended);  /* fails the test if its short sleep is interrupted */
int await_cancellation(void *ended); /* is slow to end, which exposes a caller that does not wait for it */

/* From now on the system call, such as SYS_madvise, fails with the errno value on every OS thread. */
void fail_system_call(int number, int error);

/* As fail_system_call, but only where the low 32 bits of the argument at the index (from 0) equal the value. */
void fail_system_call_when(int number, unsigned argument_index, uint32_t value, int error);

/* Refuses membarrier, epoll_pwait2 and MADV_GUARD_INSTALL. It must come before the first use of the library. */
void pretend_older_kernel(void);

#endif
