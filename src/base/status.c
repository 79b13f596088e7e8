/* Statuses and errno, as users see them. */
#include <cml.h>
#include <limits.h>
#include <string.h>

const char *cml_strerror(ssize_t status)
{
    switch (status) {
    case CML_CLOSED:
        return "Closed";
    case CML_CANCELED:
        return "Canceled";
    case CML_TIMEOUT:
        return "Time limit passed";
    case CML_AGAIN:
        return "Would have to wait";
    case CML_ALREADY:
        return "Already written";
    case CML_DEADLOCK:
        return "Deadlock";
    case CML_FAILED:
        return "A thread failed";
    case CML_NO_RUN:
        return "Not inside cml_run";
    case CML_NO_ANSWER:
        return "Temporary failure in name resolution";
    default:
        break;
    }
    if (status >= 0)
        return "Success";
    /* libc's words for a number that it knows are constant. For others they may lie in a shared buffer. */
    return status >= -EHWPOISON ? strerror((int)-status) : "Unknown status";
}

/* libc declares its own function const. Called through a volatile pointer, it is asked each time, with LTO too. */
int *cml_errno_raw(void)
{
    static int *(*const volatile locate)(void) = __errno_location;
    return locate();
}
