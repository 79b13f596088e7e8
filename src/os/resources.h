/* What the kernel says of this process. */
#ifndef OS_RESOURCES_H
#define OS_RESOURCES_H

/* The cores that it may use, by its affinity and its cgroup's quota. At least 1. */
unsigned cml_process_cores(void);

/* The OS threads that could run the program's code, or 0 if that cannot be told. */
unsigned cml_process_threads(void);

#endif
