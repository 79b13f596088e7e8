#include "wait/lookout.h"

#include "os/syscalls.h"

void cml_lookout_ring(Lookout *lookout)
{
    if (!atomic_exchange(&lookout->is_ringing, true))
        bell_ring(lookout->bell);
}
