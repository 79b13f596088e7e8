#include "process.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "harness.h"
#include "stacks.h"

/* Reads without stdio, whose buffers would disturb the heap that a test is measuring. */
static void read_text(int descriptor, char *text, size_t capacity)
{
    const ssize_t length = pread(descriptor, text, capacity - 1, 0);
    EXPECT(length >= 0);
    text[length] = '\0';
}

static int64_t status_field(const char *label)
{
    char text[8192];
    const int descriptor = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    EXPECT(descriptor >= 0);
    read_text(descriptor, text, sizeof text);
    close(descriptor);
    const char *field = strstr(text, label);
    EXPECT(field != NULL);
    return strtoll(field + strlen(label), NULL, 10);
}

int64_t process_mapped_bytes(void)
{
    return KIB(status_field("\nVmSize:"));
}

int64_t process_resident_bytes(void)
{
    return KIB(status_field("\nVmRSS:"));
}

#if UNDER_SANITIZER
/* Both compilers' runtimes have this, but gcc ships no header for it. */
size_t sanitizer_allocated_bytes(void) __asm__("__sanitizer_get_current_allocated_bytes");

int64_t process_heap_bytes(void)
{
    return (int64_t)sanitizer_allocated_bytes();
}
#elif !defined(__GLIBC__)
/* musl keeps no count. */
int64_t process_heap_bytes(void)
{
    return KIB(status_field("\nRssAnon:"));
}
#else
int64_t process_heap_bytes(void)
{
    const struct mallinfo2 heap = mallinfo2();
    return (int64_t)(heap.uordblks + heap.hblkhd);
}
#endif

cml_time process_cpu_time(void)
{
    struct timespec used;
    EXPECT_EQ(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used), 0);
    return CML_SECONDS(used.tv_sec) + used.tv_nsec;
}

int64_t process_sleep_count(void)
{
    struct rusage usage;
    EXPECT_EQ(getrusage(RUSAGE_SELF, &usage), 0);
    return usage.ru_nvcsw;
}

int process_thread_count(void)
{
    return (int)status_field("\nThreads:");
}

int process_descriptor_count(void)
{
    DIR *directory = opendir("/proc/self/fd");
    EXPECT(directory != NULL);
    int count = 0;
    for (const struct dirent *entry = readdir(directory); entry; entry = readdir(directory))
        count += entry->d_name[0] != '.';
    closedir(directory);
    return count - 1; /* less the directory's own */
}

pid_t os_thread_id(void)
{
    return gettid();
}

static int real_stderr = -1;

void stderr_capture_begin(void)
{
    EXPECT(real_stderr < 0);
    const int capture = memfd_create("stderr", MFD_CLOEXEC);
    EXPECT(capture >= 0);
    /* Without O_APPEND, writers on two OS threads can overwrite each other. */
    EXPECT_EQ(fcntl(capture, F_SETFL, O_APPEND), 0);
    real_stderr = dup(STDERR_FILENO);
    EXPECT(real_stderr >= 0);
    EXPECT_EQ(dup2(capture, STDERR_FILENO), STDERR_FILENO);
    close(capture);
}

const char *stderr_capture_end(void)
{
    static char text[KIB(64) + 1];
    EXPECT(real_stderr >= 0);
    read_text(STDERR_FILENO, text, sizeof text);
    EXPECT_EQ(dup2(real_stderr, STDERR_FILENO), STDERR_FILENO);
    close(real_stderr);
    real_stderr = -1;
    return text;
}

const char *stderr_of_crash(void (*body)(void), int ending_signal)
{
    stderr_capture_begin();
    const pid_t child = fork();
    EXPECT(child >= 0);
    if (child == 0) {
        EXPECT_EQ(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}), 0);
        body();
        _exit(EXIT_SUCCESS);
    }
    int status = 0;
    EXPECT_EQ(waitpid(child, &status, 0), child);
    const char *text = stderr_capture_end();
    if (!WIFSIGNALED(status) || WTERMSIG(status) != ending_signal)
        harness_fail(__FILE__, __LINE__, "wait status %#x, not signal %d, after: %s", status, ending_signal, text);
    return text;
}

int count_occurrences(const char *text, const char *part)
{
    int count = 0;
    for (const char *found = strstr(text, part); found; found = strstr(found + 1, part))
        count++;
    return count;
}

void expect_contains(const char *text, const char *part, const char *file, int line)
{
    if (!strstr(text, part))
        harness_fail(file, line, "'%s' is not in '%s'", part, text);
}

static pthread_mutex_t trace_lock = PTHREAD_MUTEX_INITIALIZER;
static char trace_text[256];

void trace(void *step)
{
    pthread_mutex_lock(&trace_lock);
    const size_t length = strlen(trace_text);
    snprintf(trace_text + length, sizeof trace_text - length, "%s%s", length ? " " : "", (const char *)step);
    pthread_mutex_unlock(&trace_lock);
}

void expect_trace(const char *steps, const char *file, int line)
{
    pthread_mutex_lock(&trace_lock);
    if (strcmp(trace_text, steps) != 0)
        harness_fail(file, line, "the trace is '%s', not '%s'", trace_text, steps);
    pthread_mutex_unlock(&trace_lock);
}

void spin_for(cml_time duration)
{
    const cml_time end = cml_now() + duration;
    while (cml_now() < end)
        continue;
}

void spin_until(const atomic_bool *flag)
{
    /* The kernel's yield, which the runtime cannot see: it lets the setter in where cores are few. */
    while (!atomic_load(flag))
        sched_yield();
}

static int sleep_for(void *duration)
{
    return cml_sleep(*(const cml_time *)duration);
}

void sleep_until(const atomic_bool *flag)
{
    while (!atomic_load(flag))
        EXPECT_OK(cml_shielded(sleep_for, &(cml_time){CML_US(100)}));
}

void let_others_run(void)
{
    EXPECT_OK(cml_shielded(sleep_for, &(cml_time){CML_MS(3)}));
}

typedef struct {
    atomic_bool released, ended;
} Hold;

static int hold_worker(void *arg)
{
    Hold *hold = arg;
    spin_until(&hold->released);
    return set_flag(&hold->ended);
}

void change_worker(void)
{
    const pid_t origin = os_thread_id();
    while (os_thread_id() == origin) {
        Hold hold = {false, false};
        EXPECT_OK(cml_spawn(hold_worker, &hold));
        EXPECT_OK(cml_yield());
        hold.released = true;
        spin_until(&hold.ended); /* a wait would be woken on the holder's worker, which is the one just left */
    }
}

typedef struct {
    cml_fn *fn;
    void *arg;
    int result;
} Call;

static int call_canceled(cml_group *group, void *arg)
{
    Call *call = arg;
    cml_group_cancel(group);
    call->result = call->fn(call->arg);
    return CML_OK;
}

static int call_out_of_time(void *arg)
{
    Call *call = arg;
    EXPECT_EQ(cml_sleep(CML_FOREVER), CML_TIMEOUT);
    call->result = call->fn(call->arg);
    return CML_OK;
}

int call_interrupted(int reason, cml_fn *fn, void *arg)
{
    Call call = {.fn = fn, .arg = arg};
    if (reason == CML_CANCELED)
        EXPECT_OK(cml_with_group(CML_TOGETHER, call_canceled, &call));
    else
        EXPECT_OK(cml_within(CML_US(100), call_out_of_time, &call));
    return call.result;
}

int call_with_short_limit(cml_fn *fn, void *arg, const atomic_bool *begun)
{
    for (cml_time limit = CML_MS(5);; limit *= 2) {
        const int result = cml_within(limit, fn, arg);
        if (atomic_load(begun))
            return result;
        EXPECT_EQ(result, CML_TIMEOUT);
    }
}

int send_one(void *channel)
{
    return cml_send((cml_chan(int))channel, 1);
}

int receive_one(void *channel)
{
    return cml_recv((cml_chan(int))channel, NULL);
}

int wait_for_ever(void *unused)
{
    (void)unused;
    return (int)cml_sync(cml_never());
}

int yield_for_ever(void *unused)
{
    (void)unused;
    for (;;)
        CML_TRY(cml_yield());
}

int fail_with(void *words)
{
    cml_fail("%s", (const char *)words);
}

int set_flag(void *flag)
{
    if (flag)
        atomic_store((atomic_bool *)flag, true);
    return CML_OK;
}

int sleep_undisturbed(void *ended)
{
    EXPECT_OK(cml_sleep(CML_MS(5)));
    return set_flag(ended);
}

int await_cancellation(void *ended)
{
    EXPECT_EQ(cml_sleep(CML_FOREVER), CML_CANCELED);
    if (ended)
        let_others_run();
    set_flag(ended);
    return CML_CANCELED;
}

static void install_filter(int number, unsigned argument_index, uint32_t mask, uint32_t value, int error)
{
    /* Both supported architectures are little-endian, so an argument's low half comes first. */
    const size_t argument_offset = offsetof(struct seccomp_data, args) + argument_index * sizeof(uint64_t);
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)number, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)argument_offset),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, mask),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (uint32_t)error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog program = {.len = sizeof filter / sizeof *filter, .filter = filter};
    EXPECT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L), 0);
    EXPECT_EQ(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program), 0);
}

void fail_system_call(int number, int error)
{
    install_filter(number, 0, 0, 0, error);
}

void fail_system_call_when(int number, unsigned argument_index, uint32_t value, int error)
{
    install_filter(number, argument_index, UINT32_MAX, value, error);
}

void pretend_older_kernel(void)
{
    fail_system_call(SYS_membarrier, ENOSYS);
    fail_system_call(SYS_epoll_pwait2, ENOSYS);
    force_older_guards();
}
