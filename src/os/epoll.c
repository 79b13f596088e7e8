#include "os/selector.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

#include "base/memory.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include "os/syscalls.h"

/* Each wait keeps room for borrowed descriptors, so that a flood of other notices cannot starve them. */
enum { BORROWED_SHARE = 16, OWNED_SHARE = MOST_NOTICES - BORROWED_SHARE };

/* The owned set also holds the bell and the borrowed set. Both are level-triggered, and are tagged with the addresses
 * of their fields here. */
struct Selector {
    int sets[FD_SETS];
    int bell; /* rings until a sleeping worker reads the bell */
};

static int control(int set, int operation, int fd, struct epoll_event event)
{
    race_ignore_begin();
    const int status = (int)or_errno(epoll_ctl(set, operation, fd, &event));
    race_ignore_end();
    return status;
}

/* Adds the borrowed set and the bell to the owned set. A field that holds -errno makes the call return that error. */
static int join_parts(Selector *selector)
{
    CML_TRY(selector->sets[FD_OWNED]);
    int *const parts[] = {&selector->sets[FD_BORROWED], &selector->bell};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        const struct epoll_event event = {.events = EPOLLIN, .data.ptr = parts[i]};
        CML_TRY(*parts[i]);
        CML_TRY(control(selector->sets[FD_OWNED], EPOLL_CTL_ADD, *parts[i], event));
    }
    return CML_OK;
}

int cml_selector_open(Selector **out)
{
    Selector *selector = memory_new(sizeof *selector, 0, 0);
    if (!selector)
        return -ENOMEM;
    race_ignore_begin();
    for (FdSet set = FD_OWNED; set < FD_SETS; set++)
        selector->sets[set] = cml_fd_take(epoll_create1(EPOLL_CLOEXEC));
    selector->bell = cml_fd_bell();
    race_ignore_end();
    const int status = join_parts(selector);
    if (status < 0)
        cml_selector_close(selector);
    else
        *out = selector;
    return status;
}

void cml_selector_close(Selector *selector)
{
    close_fd(selector->bell);
    for (FdSet set = FD_OWNED; set < FD_SETS; set++)
        close_fd(selector->sets[set]);
    memory_free(selector);
}

int cml_selector_add(Selector *selector, FdSet set, int fd, unsigned interest, void *tag)
{
    struct epoll_event event = {.events = EPOLLET, .data.ptr = tag};
    if (interest & NOTICE_READABLE)
        event.events |= EPOLLIN | EPOLLRDHUP | EPOLLPRI;
    if (interest & NOTICE_WRITABLE)
        event.events |= EPOLLOUT;
    const int status = control(selector->sets[set], EPOLL_CTL_ADD, fd, event);
    return status == -EEXIST ? control(selector->sets[set], EPOLL_CTL_MOD, fd, event) : status;
}

void cml_selector_remove(Selector *selector, FdSet set, int fd)
{
    control(selector->sets[set], EPOLL_CTL_DEL, fd, (struct epoll_event){0});
}

/* Uses syscall(), since the sanitizer would take libc's wrappers for orderings between the program's threads. */
static long fetch(int set, struct epoll_event *events, long room, int milliseconds)
{
    return syscall(SYS_epoll_pwait, set, events, room, milliseconds, NULL, 0L);
}

static long fetch_by(int set, struct epoll_event events[static OWNED_SHARE], cml_time deadline)
{
    if (deadline == 0 || deadline == CML_FOREVER)
        return fetch(set, events, OWNED_SHARE, deadline == 0 ? 0 : -1);
    const cml_time duration = deadline - clock_now();
    struct timespec limit = time_as_timespec(MAX_OF(duration, 0));
    const long count = syscall(SYS_epoll_pwait2, set, events, OWNED_SHARE, &limit, NULL, 0L);
    if (count >= 0 || errno == EINTR)
        return count;
    /* Before Linux 5.11 only ppoll sleeps for less than a millisecond. */
    syscall(SYS_ppoll, &(struct pollfd){.fd = set, .events = POLLIN}, 1L, &limit, NULL, 0L);
    return fetch(set, events, OWNED_SHARE, 0);
}

static unsigned news_of(uint32_t events)
{
    return (events & EPOLLIN ? NOTICE_READABLE : 0U) |
           (events & (EPOLLOUT | EPOLLHUP | EPOLLERR) ? NOTICE_WRITABLE : 0U) |
           (events & EPOLLPRI ? NOTICE_IRREGULAR : 0U) |
           (events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR) ? NOTICE_READABLE | NOTICE_IRREGULAR | NOTICE_HANGUP : 0U);
}

unsigned cml_selector_wait(Selector *selector, cml_time deadline, Harvest *harvest)
{
    _Static_assert(sizeof harvest->kernel_events >= MOST_NOTICES * sizeof(struct epoll_event), "too little room");
    struct epoll_event *events = (void *)harvest->kernel_events;
    long fetched = fetch_by(selector->sets[FD_OWNED], events, deadline);
    unsigned count = 0;
    for (long i = 0; i < fetched; i++) {
        void *tag = events[i].data.ptr;
        if (tag == &selector->sets[FD_BORROWED]) {
            const long more = fetch(selector->sets[FD_BORROWED], events + fetched, MOST_NOTICES - fetched, 0);
            fetched += MAX_OF(more, 0);
        } else if (tag != &selector->bell) {
            harvest->notices[count++] = (Notice){tag, news_of(events[i].events)};
        } else if (deadline != 0) {
            bell_silence(selector->bell);
        }
    }
    return count;
}

void cml_selector_interrupt(Selector *selector)
{
    bell_ring(selector->bell);
}
