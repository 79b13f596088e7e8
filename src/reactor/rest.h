/* Waiting for a timer in place of a gate, where no notice will tell when a call could go on. */
#ifndef REACTOR_REST_H
#define REACTOR_REST_H

#include "reactor/operation.h"

/* As Source.enrol, for an Operation. The thread is poked at the instant; if that is 0, the offer waits at the gate. */
bool cml_rest_enrol(Host *host, Offer *offer, cml_time until);

/* As Source.withdraw, after cml_rest_enrol. */
void cml_rest_withdraw(Host *host, Offer *offer);

#endif
