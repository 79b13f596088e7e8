/* Paths of any length. */
#ifndef SEARCH_PATH_H
#define SEARCH_PATH_H

/* Returns directory/name, which the caller frees, or NULL without memory. Trailing slashes count as one. */
char *path_join(const char *directory, const char *name);

/* Like open, even beyond PATH_MAX. Returns the descriptor or -errno. */
int path_open(const char *path, int flags);

/* Frees the path that the argument points to, as a channel's drop function. */
void path_drop(void *path);

#endif
