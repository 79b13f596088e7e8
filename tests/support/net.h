/* Descriptors for tests, all on loopback. What these calls make belongs to the current custodian. */
#ifndef TESTS_NET_H
#define TESTS_NET_H

#include "channels.h"

#define LOOPBACK "127.0.0.1"

/* Long enough to block, where the test holds that nothing can come. */
#define A_MOMENT CML_MS(1)

typedef enum {
    LINK_TCP,
    LINK_UNIX,
    LINK_PIPE,
    LINK_BLOCKING_SOCKET, /* adopted */
    LINK_BLOCKING_PIPE,   /* adopted */
    LINK_PROBED,          /* an adopted blocking pipe that cannot be opened again */
    LINK_KINDS,
} LinkKind;

/* Bytes go from the writer to the reader. On sockets they can go back too. */
typedef struct {
    cml_io *reader, *writer;
} Link;

Link link_new(LinkKind kind);

/* Runs the body on each kind of link, under a custodian of its own, and checks that no descriptor is left. */
void for_each_link(void (*body)(Link link));

#define LINK_TEST(name)               \
    static void name##_on(Link link); \
    GREEN_TEST(name)                  \
    {                                 \
        for_each_link(name##_on);     \
    }                                 \
    static void name##_on(Link link)

cml_io *adopted(int fd);
cml_io *listener_new(void);
cml_io *connected_to(cml_io *listener);
cml_io *accepted_from(cml_io *listener);
cml_stream *stream_on(cml_io *io);
cml_address address_of(cml_io *socket);
uint16_t port_of(cml_io *socket);

/* A blocking TCP socket that is bound and does not listen, so it refuses connections. */
cml_io *refuser_new(void);

/* A listener whose backlog is full, so that a connect stays in progress. */
cml_io *staller_new(void);

/* The descriptors that are open, once the run's reactor has its own. */
int open_descriptors(void);

/* Lets the process open just so many more descriptors, until allow_descriptors. */
void limit_descriptors(int spare);
void allow_descriptors(void);

void write_text(cml_io *io, const char *text);

/* Reads as many bytes as the text has, and compares. */
void expect_text(cml_io *io, const char *expected);

/* A cml_fn. */
int close_io(void *io);

void expect_end(cml_io *io);
void expect_line(cml_stream *stream, const char *expected);

/* The event blocks, and runs out of time. */
#define EXPECT_BLOCKS(event) EXPECT_EQ(cml_sync_for((event), A_MOMENT), CML_TIMEOUT)

/* Writes zeros until the link takes no more for a moment, and gives how many. */
size_t fill_link(Link link);

void discard_bytes(cml_io *io, size_t count);

/* The byte at an offset of the pattern that bulk transfers use. */
char pattern_at(size_t offset);

/* So many bytes of the pattern. */
char *pattern_new(size_t size);

/* Reads to the end, checks the pattern, and gives the count. A cml_fn. */
int read_pattern(void *io);

/* Syncs on the event against cml_always until it wins, and gives its result. */
ssize_t win_against_always(cml_event event);

/* Offers an event that is ready in a choice that a later branch wins on the spot (E4). */
void lose(cml_event event);

/* Starts a peer that syncs on the event, which must outlast it. */
void start_waiting(Peer *peer, const cml_event *event);

#endif
