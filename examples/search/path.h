/* Paths of any length. */
#ifndef SEARCH_PATH_H
#define SEARCH_PATH_H

/* directory/name, which the caller frees. The directory's trailing slashes count as one. NULL when out of memory. */
char *path_join(const char *directory, const char *name);

/* As open, even beyond PATH_MAX. Gives the descriptor or -errno. */
int path_open(const char *path, int flags);

/* Frees the path that it points to. Its type suits a channel's drop function. */
void path_drop(void *path);

#endif
