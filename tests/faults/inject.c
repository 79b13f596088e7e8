/* CMakeLists.txt reads the names of the calls from this file. */
#include "inject.h"

#include <fcntl.h>
#include <netdb.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "reactor/readiness.h"
#include "support/harness.h"

enum { MOST_HELD = 4096, MOST_ERRORS = 256, MOST_RECORDS = 16 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* covers all of these */
static bool is_armed;
static long calls, first_failing, last_failing;
static const char *first_failed;
static bool was_given[MOST_ERRORS];
static struct {
    uintptr_t thing;
    bool may_be_readiness;
} held[MOST_HELD];
static int held_count;

void inject_begin(long first, long last)
{
    calls = held_count = 0;
    first_failing = first;
    last_failing = last;
    first_failed = NULL;
    for (int i = 0; i < MOST_ERRORS; i++)
        was_given[i] = false;
    is_armed = true;
}

const char *inject_end(void)
{
    is_armed = false;
    return first_failed;
}

bool is_injected(int status)
{
    return status < 0 && status > -MOST_ERRORS && was_given[-status];
}

/* The reactor keeps its readiness records for the life of the process. So a few may be left, but they must be used
 * again. */
int inject_leaks(void)
{
    static int records;
    int leaks = 0;
    for (int i = 0; i < held_count; i++)
        leaks += !held[i].may_be_readiness || ++records > MOST_RECORDS;
    return leaks;
}

static bool fails(const char *name, int error)
{
    pthread_mutex_lock(&mutex);
    const bool is_due = is_armed && ++calls >= first_failing && calls <= last_failing;
    if (is_due) {
        first_failed = first_failed ? first_failed : name;
        was_given[error] = true;
        errno = error;
    }
    pthread_mutex_unlock(&mutex);
    return is_due;
}

static void note_held(uintptr_t thing, size_t size)
{
    if (!is_armed || !thing || held_count == MOST_HELD)
        return;
    held[held_count].thing = thing;
    held[held_count++].may_be_readiness = size == sizeof(Readiness) + CACHE_LINE;
}

static void *hold(void *thing, size_t size)
{
    pthread_mutex_lock(&mutex);
    const bool has_room = held_count < MOST_HELD;
    note_held((uintptr_t)thing, size);
    pthread_mutex_unlock(&mutex);
    EXPECT(has_room);
    return thing;
}

static void let_go(uintptr_t thing)
{
    pthread_mutex_lock(&mutex);
    int i = 0;
    while (i < held_count && held[i].thing != thing)
        i++;
    if (i < held_count)
        held[i] = held[--held_count];
    pthread_mutex_unlock(&mutex);
}

/* Linux passes variable arguments as it does fixed ones, so fixed ones serve for open, fcntl and syscall. */
#define WRAP(name, Result, ...)                               \
    Result real_##name(__VA_ARGS__) __asm__("__real_" #name); \
    Result wrap_##name(__VA_ARGS__) __asm__("__wrap_" #name); \
    __attribute__((used)) Result wrap_##name(__VA_ARGS__)

/* For a call of at most six integers or pointers, whose registers are passed on as they are. */
#define FAIL_IF(name, condition, failure, error)                                               \
    WRAP(name, long, long a, long b, long c, long d, long e, long f)                           \
    {                                                                                          \
        return (condition) && fails(#name, error) ? (failure) : real_##name(a, b, c, d, e, f); \
    }
#define FAIL(name, error) FAIL_IF(name, true, -1, error)

/* clang-format off */
FAIL(accept4, EMFILE)
FAIL(bind, ENOBUFS)
FAIL(connect, ENOBUFS)
FAIL(epoll_create1, EMFILE)
FAIL(eventfd, EMFILE)
FAIL(fstat, ENOMEM)
FAIL(getpeername, ENOBUFS)
FAIL(getsockname, ENOBUFS)
FAIL(getsockopt, ENOBUFS)
FAIL(ioctl, ENOTTY)
FAIL(listen, ENOBUFS)
FAIL(madvise, ENOMEM)
FAIL(mprotect, ENOMEM)
FAIL(open, EMFILE)
FAIL(pipe2, EMFILE)
FAIL(poll, ENOMEM)
FAIL(read, EIO)
FAIL(recv, ENOMEM)
FAIL(recvmsg, ENOMEM)
FAIL(sched_getaffinity, EPERM)
FAIL(send, ENOBUFS)
FAIL(sendmsg, ENOBUFS)
FAIL(sendto, ENOBUFS)
FAIL(setsockopt, ENOBUFS)
FAIL(shutdown, ENOBUFS)
FAIL(socket, EMFILE)
FAIL(socketpair, EMFILE)
FAIL(write, EIO)
FAIL(writev, EIO)
FAIL_IF(fopen, true, 0, EMFILE)
FAIL_IF(open_memstream, true, 0, ENOMEM)
FAIL_IF(getaddrinfo, true, EAI_MEMORY, ENOMEM)
FAIL_IF(posix_spawn_file_actions_adddup2, true, ENOMEM, ENOMEM)
FAIL_IF(posix_spawnp, true, EAGAIN, EAGAIN)
/* The other uses of these need no resource. */
FAIL_IF(epoll_ctl, (int)b != EPOLL_CTL_DEL, -1, ENOSPC)
FAIL_IF(fcntl, (int)b == F_DUPFD_CLOEXEC, -1, EMFILE)
/* clang-format on */

WRAP(syscall, long, long number, long a, long b, long c, long d, long e, long f)
{
    const bool has_failed = (number == SYS_pidfd_open && fails("pidfd_open", EMFILE)) ||
                            (number == SYS_preadv2 && fails("preadv2", EIO)) ||
                            (number == SYS_pwritev2 && fails("pwritev2", EIO));
    return has_failed ? -1 : real_syscall(number, a, b, c, d, e, f);
}

WRAP(malloc, void *, size_t size)
{
    return fails("malloc", ENOMEM) ? NULL : hold(real_malloc(size), size);
}

WRAP(calloc, void *, size_t count, size_t size)
{
    return fails("calloc", ENOMEM) ? NULL : hold(real_calloc(count, size), 0);
}

WRAP(realloc, void *, void *block, size_t size)
{
    if (fails("realloc", ENOMEM))
        return NULL;
    let_go((uintptr_t)block);
    return hold(real_realloc(block, size), 0);
}

WRAP(strdup, char *, const char *text)
{
    return fails("strdup", ENOMEM) ? NULL : hold(real_strdup(text), 0);
}

WRAP(free, void, void *block)
{
    let_go((uintptr_t)block);
    real_free(block);
}

/* Only stacks are tracked: the process keeps a few of the queues' blocks for later. */
WRAP(mmap, void *, void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    if (!address && fails("mmap", ENOMEM))
        return MAP_FAILED;
    void *mapping = real_mmap(address, size, protection, flags, fd, offset);
    return !address && flags & MAP_STACK ? hold(mapping, 0) : mapping;
}

WRAP(munmap, int, void *address, size_t size)
{
    let_go((uintptr_t)address);
    return real_munmap(address, size);
}

WRAP(pthread_create, int, pthread_t *thread, const pthread_attr_t *attributes, void *(*fn)(void *), void *arg)
{
    if (fails("pthread_create", EAGAIN))
        return EAGAIN;
    pthread_mutex_lock(&mutex); /* so that the thread cannot be joined before it is held */
    const int error = real_pthread_create(thread, attributes, fn, arg);
    if (error == 0)
        note_held((uintptr_t)*thread, 0);
    pthread_mutex_unlock(&mutex);
    return error;
}

WRAP(pthread_join, int, pthread_t thread, void **result)
{
    let_go((uintptr_t)thread);
    return real_pthread_join(thread, result);
}
