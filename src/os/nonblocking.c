#include "os/nonblocking.h"

#include <fcntl.h>

#include "os/fork.h"
#include "os/syscalls.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* held from cml_nonblocking_begin to cml_nonblocking_end */

IN_FORKED_CHILD(forget_nonblocking_call)
{
    pthread_mutex_init(&mutex, NULL);
}

/* Locks or unlocks a byte far from the start, which leaves room for the program's own locks. Only sockets are locked:
 * devices share their inode with unrelated processes. Returns false only if another process holds the lock. */
static bool set_record_lock(int fd, short type)
{
    const struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = INT32_MAX - 1, .l_len = 1};
    return fcntl(fd, F_SETLK, &range) == 0 || (errno != EAGAIN && errno != EACCES);
}

static void let_others_in(int fd, bool is_socket)
{
    if (is_socket)
        set_record_lock(fd, F_UNLCK);
    pthread_mutex_unlock(&mutex);
}

static int set_nonblocking(int fd)
{
    const int flags = (int)or_errno(fcntl(fd, F_GETFL));
    CML_TRY(flags);
    CML_TRY(or_errno(fcntl(fd, F_SETFL, flags | O_NONBLOCK)));
    return flags;
}

int cml_nonblocking_begin(int fd, bool is_socket)
{
    pthread_mutex_lock(&mutex);
    const int flags = !is_socket || set_record_lock(fd, F_WRLCK) ? set_nonblocking(fd) : -EAGAIN;
    if (flags < 0)
        let_others_in(fd, is_socket);
    return flags;
}

void cml_nonblocking_end(int fd, bool is_socket, int flags)
{
    if (!(flags & O_NONBLOCK))
        fcntl(fd, F_SETFL, flags);
    let_others_in(fd, is_socket);
}

bool cml_is_nonblocking(int fd, bool is_socket)
{
    pthread_mutex_lock(&mutex);
    const int flags = !is_socket || set_record_lock(fd, F_RDLCK) ? fcntl(fd, F_GETFL) : -1;
    let_others_in(fd, is_socket);
    return flags >= 0 && flags & O_NONBLOCK;
}
