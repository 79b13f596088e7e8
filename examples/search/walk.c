/* The first stage: lists the regular files below the root. As grep -r does, it passes over symbolic links, devices,
 * FIFOs and sockets, unless the root itself is one. */
#include "path.h"
#include "search.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Only a send that returns CML_OK hands the path over. */
static int send_path(Paths paths, char *path)
{
    if (!path)
        return -ENOMEM;
    const int status = cml_send(paths, path);
    if (status != CML_OK)
        free(path);
    return status;
}

/* Some file systems leave an entry's type out. If fstatat fails too, opening the entry will report why. */
static int type_of(DIR *directory, const struct dirent *entry)
{
    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type;
    struct stat about;
    return fstatat(dirfd(directory), entry->d_name, &about, AT_SYMLINK_NOFOLLOW) == 0 ? (int)IFTODT(about.st_mode)
                                                                                      : DT_REG;
}

static int send_entries(Search *search, DIR *directory, const char *path, Paths unlisted)
{
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(directory);
        if (!entry)
            break;
        const int type = type_of(directory, entry);
        if (type == DT_REG)
            CML_TRY(send_path(search->paths, path_join(path, entry->d_name)));
        else if (type == DT_DIR && strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            CML_TRY(send_path(unlisted, path_join(path, entry->d_name)));
    }
    if (errno != 0)
        skip(search, path, cml_strerror(-errno));
    return CML_OK;
}

static int list_directory(Search *search, const char *path, Paths unlisted)
{
    const int fd = path_open(path, O_RDONLY | O_DIRECTORY);
    if (fd < 0) {
        skip(search, path, cml_strerror(fd));
        return CML_OK;
    }
    DIR *directory = fdopendir(fd);
    if (!directory) {
        const int status = -errno;
        close(fd);
        return status;
    }
    const int status = send_entries(search, directory, path, unlisted);
    closedir(directory);
    return status;
}

/* Directories wait their turn in a queue, so a tree of any depth takes one descriptor and no recursion. */
static int list_tree(void *arg)
{
    Search *search = arg;
    Paths unlisted = cml_own(cml_chan_new_drop(char *, CML_UNBOUNDED, path_drop));
    if (!unlisted)
        return -ENOMEM;
    CML_TRY(send_path(unlisted, strdup(search->root)));
    char *path;
    while (cml_try_recv(unlisted, &path) == CML_OK) {
        const int status = list_directory(search, path, unlisted);
        free(path);
        CML_TRY(status);
    }
    return CML_OK;
}

int walk(void *arg)
{
    Search *search = arg;
    CML_TRY(search->root_is_directory ? cml_contained(list_tree, search)
                                      : send_path(search->paths, strdup(search->root)));
    return cml_close(search->paths);
}
