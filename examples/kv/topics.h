/* Publishing and subscribing. A client gets all of its messages in one mailbox, in the order in which they were
 * published. A publisher never waits: a subscriber that falls too far behind is disconnected. */
#ifndef TOPICS_H
#define TOPICS_H

#include "clients.h"

enum { LONGEST_BACKLOG = 16 << 20 }; /* bytes */

/* Call it once, in the run that serves the clients. */
int topics_start(void);

/* Returns the number of subscribers that got the message, or NO_MEMORY. */
int topic_publish(Span name, Span message);

/* The rest is for the client's own thread. These three calls also write the reply. */
int topic_subscribe(Client *client, Span topic);
int topic_unsubscribe(Client *client, Span topic);
int topics_unsubscribe_all(Client *client);

/* Ends all of the client's subscriptions, and writes nothing. */
void topics_leave(Client *client);

/* Writes and releases a message from the mailbox, unless the message is NULL, and then the others that are waiting. */
int deliver_mail(Client *client, Text *message);

#endif
