#include "process.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "harness.h"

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

static void install_filter(int number, unsigned argument_index, uint32_t mask, uint32_t value, int error)
{
    /* Both supported architectures are little-endian, so an argument's low half comes first. */
    const uint32_t argument_offset = offsetof(struct seccomp_data, args) + argument_index * sizeof(uint64_t);
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)number, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, argument_offset),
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
