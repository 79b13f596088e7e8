#include "os/fd_facts.h"

#include <netinet/in.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "os/syscalls.h"

bool cml_fd_is_surely_file(int fd)
{
    return ioctl(fd, FIOQSIZE, &(int64_t){0}) == 0;
}

bool cml_fd_is_terminal(int fd)
{
    char name[32];
    return isatty(fd) && ptsname_r(fd, name, sizeof name) != 0;
}

/* tcgetsid fails on any other terminal, but not on a master. */
bool cml_fd_is_controlling_terminal(int fd)
{
    return cml_fd_is_terminal(fd) && tcgetsid(fd) >= 0;
}

/* POLLERR is how a pipe tells its writer that the readers have gone. A socket reports lesser errors that way too. */
int cml_fd_probe_hangup(int fd, bool is_socket)
{
    struct pollfd entry = {.fd = fd, .events = POLLRDHUP};
    CML_TRY(poll_now(&entry, 1));
    return entry.revents & ~(is_socket ? POLLERR : 0) ? CML_OK : -EAGAIN;
}

bool cml_fd_is_tcp(int fd)
{
    const int domain = socket_option(fd, SOL_SOCKET, SO_DOMAIN);
    return (domain == AF_INET || domain == AF_INET6) && socket_option(fd, SOL_SOCKET, SO_TYPE) == SOCK_STREAM &&
           socket_option(fd, SOL_SOCKET, SO_PROTOCOL) == IPPROTO_TCP;
}
