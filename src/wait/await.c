#include "wait/await.h"

ssize_t cml_await_until_deadline(Host *host, Offer *offer, Enroller *enrol)
{
    Times times = times_for(CML_FOREVER);
    return await_offer_timed(host, offer, enrol, &times);
}
