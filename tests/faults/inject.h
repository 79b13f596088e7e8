/* Makes the library's calls into libc fail on demand, and tracks what those that succeed hand out. The linker sends
 * the calls here, so the library under test is the ordinary one. */
#ifndef FAULTS_INJECT_H
#define FAULTS_INJECT_H

#include <stdbool.h>

/* Counting from 1, the calls from `first` to `last` are to fail. */
void inject_begin(long first, long last);

/* Gives the name of the first call that failed, or NULL. */
const char *inject_end(void);

/* Whether the status is that of a call that was made to fail. */
bool is_injected(int status);

/* Blocks, stack mappings and OS threads made since inject_begin, and not yet freed or joined. */
int inject_leaks(void);

#endif
