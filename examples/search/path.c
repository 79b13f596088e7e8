#include "path.h"

#include <cml.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

char *path_join(const char *directory, const char *name)
{
    size_t length = strlen(directory);
    while (length > 0 && directory[length - 1] == '/')
        length--;
    char *path = malloc(length + sizeof "/" + strlen(name));
    if (path)
        stpcpy(stpcpy(mempcpy(path, directory, length), "/"), name);
    return path;
}

/* A path that is too long for the kernel is opened a piece at a time. */
static int open_below(int directory, const char *path, int flags)
{
    const char *slash = strnlen(path, PATH_MAX) < PATH_MAX ? NULL : memrchr(path, '/', PATH_MAX - 1);
    if (!slash) {
        const int fd = openat(directory, path, flags | O_CLOEXEC);
        return fd < 0 ? -errno : fd;
    }
    char *piece = strndup(path, (size_t)(slash + 1 - path));
    if (!piece)
        return -ENOMEM;
    const int parent = open_below(directory, piece, O_PATH | O_DIRECTORY);
    free(piece);
    CML_TRY(parent);
    const int fd = open_below(parent, slash + 1, flags);
    close(parent);
    return fd;
}

int path_open(const char *path, int flags)
{
    return open_below(AT_FDCWD, path, flags);
}

void path_drop(void *path)
{
    free(*(char **)path);
}
