/* Plain waits on objects other than channels. */
#ifndef CHOICE_PLAIN_H
#define CHOICE_PLAIN_H

#include "commit/object.h"

/* As cml_recv_raw, but an outside thread enrols at once rather than polling first. */
int cml_take_without_polling(Object *object, void *data);

#endif
