/* Plain waits on objects other than channels. */
#ifndef MESSAGE_PLAIN_H
#define MESSAGE_PLAIN_H

#include "wait/object.h"

/* As cml_recv_raw, but an outside thread enrols at once rather than polling first. */
int cml_take_without_polling(Object *object, void *data);

#endif
