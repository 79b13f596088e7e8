/* What the kernel says of this process. */
#ifndef OS_RESOURCES_H
#define OS_RESOURCES_H

#include <stddef.h>

/* Returns how many cores the process may use, by its affinity and its cgroup's quota: at least 1. */
unsigned cml_process_cores(void);

/* Returns how many OS threads could run the program's code, or 0 if the count is unknown. */
unsigned cml_process_threads(void);

/* Return how many mappings the process may have and has. Without /proc, they return the kernel's default and 0. */
size_t cml_process_mapping_limit(void);
size_t cml_process_mappings(void);

/* Returns how many pages of a stack are resident, or 0 if the stack is no longer mapped. The count goes from the top
 * down, and ends at a gap of some megabytes, so that a huge stack with little in it costs no more than a small one. */
size_t cml_resident_stack_pages(char *bottom, size_t pages, size_t page_size);

#endif
