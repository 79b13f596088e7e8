#include "os/selector.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

#include "base/memory.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include "os/syscalls.h"

struct Selector {
    int epoll;
    int bell; /* an eventfd, level-triggered and with a NULL tag, so that it rings until a sleeper reads it */
};

static int control(const Selector *selector, int operation, int fd, struct epoll_event event)
{
    race_ignore_begin();
    const int status = (int)or_errno(epoll_ctl(selector->epoll, operation, fd, &event));
    race_ignore_end();
    return status;
}

int cml_selector_open(Selector **out)
{
    Selector *selector = memory_new(sizeof *selector, 0, 0);
    if (!selector)
        return -ENOMEM;
    race_ignore_begin();
    selector->epoll = cml_fd_take(epoll_create1(EPOLL_CLOEXEC));
    selector->bell = cml_fd_bell();
    race_ignore_end();
    int status = MIN_OF(selector->epoll, selector->bell);
    if (status >= 0)
        status = control(selector, EPOLL_CTL_ADD, selector->bell, (struct epoll_event){.events = EPOLLIN});
    if (status < 0)
        cml_selector_close(selector);
    else
        *out = selector;
    return status;
}

void cml_selector_close(Selector *selector)
{
    close_fd(selector->bell);
    close_fd(selector->epoll);
    memory_free(selector);
}

int cml_selector_add(Selector *selector, int fd, unsigned interest, void *tag)
{
    struct epoll_event event = {.events = EPOLLET, .data.ptr = tag};
    if (interest & NOTICE_READABLE)
        event.events |= EPOLLIN | EPOLLRDHUP | EPOLLPRI;
    if (interest & NOTICE_WRITABLE)
        event.events |= EPOLLOUT;
    const int status = control(selector, EPOLL_CTL_ADD, fd, event);
    return status == -EEXIST ? control(selector, EPOLL_CTL_MOD, fd, event) : status;
}

void cml_selector_remove(Selector *selector, int fd)
{
    control(selector, EPOLL_CTL_DEL, fd, (struct epoll_event){0});
}

/* By syscall(), since the sanitizer would take libc's wrappers for orderings between the program's threads. */
static long fetch(const Selector *selector, struct epoll_event *events, int milliseconds)
{
    return syscall(SYS_epoll_pwait, selector->epoll, events, MOST_NOTICES, milliseconds, NULL, 0L);
}

static long fetch_by(const Selector *selector, struct epoll_event *events, cml_time deadline)
{
    if (deadline == 0 || deadline == CML_FOREVER)
        return fetch(selector, events, deadline == 0 ? 0 : -1);
    const cml_time duration = deadline - clock_now();
    struct timespec limit = time_as_timespec(MAX_OF(duration, 0));
    const long count = syscall(SYS_epoll_pwait2, selector->epoll, events, MOST_NOTICES, &limit, NULL, 0L);
    if (count >= 0 || errno == EINTR)
        return count;
    /* Before Linux 5.11 only ppoll sleeps for less than a millisecond. */
    syscall(SYS_ppoll, &(struct pollfd){.fd = selector->epoll, .events = POLLIN}, 1L, &limit, NULL, 0L);
    return fetch(selector, events, 0);
}

static unsigned news_of(uint32_t events)
{
    return (events & (EPOLLIN | EPOLLRDHUP | EPOLLHUP | EPOLLERR) ? NOTICE_READABLE : 0U) |
           (events & (EPOLLOUT | EPOLLHUP | EPOLLERR) ? NOTICE_WRITABLE : 0U) |
           (events & (EPOLLPRI | EPOLLRDHUP | EPOLLHUP | EPOLLERR) ? NOTICE_IRREGULAR : 0U);
}

unsigned cml_selector_wait(Selector *selector, cml_time deadline, Notice notices[static MOST_NOTICES])
{
    struct epoll_event events[MOST_NOTICES];
    const long fetched = fetch_by(selector, events, deadline);
    unsigned count = 0;
    for (long i = 0; i < fetched; i++) {
        if (events[i].data.ptr)
            notices[count++] = (Notice){events[i].data.ptr, news_of(events[i].events)};
        else if (deadline != 0)
            bell_silence(selector->bell);
    }
    return count;
}

void cml_selector_interrupt(Selector *selector)
{
    bell_ring(selector->bell);
}
