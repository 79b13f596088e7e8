#include "choice/choose.h"

#include <limits.h>

INLINE cml_choice choose_checked(const cml_event *events, size_t count, cml_time limit)
{
    if (unlikely(count > INT_MAX || (!events && count > 0)))
        return (cml_choice){-1, -EINVAL};
    return choose(events, (uint32_t)count, limit);
}

cml_choice cml_choose_n(const cml_event *events, size_t count)
{
    return choose_checked(events, count, CML_FOREVER);
}

cml_choice cml_try_choose_n(const cml_event *events, size_t count)
{
    return choose_checked(events, count, JUST_TRY);
}

ssize_t cml_sync_raw(const cml_event *event, cml_time limit)
{
    return choose(event, 1, MAX_OF(limit, 0)).result;
}

int cml_sleep(cml_time duration)
{
    return (int)cml_sync(cml_after(duration));
}

int cml_ivar_read_raw(void *iv, void *out)
{
    return (int)cml_sync(cml_event_(CML_TAKE_, iv, out, 0));
}
