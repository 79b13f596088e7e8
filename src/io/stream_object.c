/* A stream as a counted object: opening, closing and releasing it. */
#include <unistd.h>

#include "base/options.h"
#include "io/delivery.h"
#include "io/files.h"
#include "io/standard.h"

static int close_stream(Object *object)
{
    return cml_close(((cml_stream *)object)->io);
}

static void shut_down(void *object)
{
    (void)cml_io_close(((cml_stream *)object)->io, CLOSER_GETS_NO_STATUS);
}

static void destroy(Object *object)
{
    cml_stream *stream = (cml_stream *)object;
    if (stream->halves[READING].stdio)
        cml_standard_give_back(stream);
    cml_delivery_release(stream);
}

static const Kind stream_kind = {.close = close_stream, .destroy = destroy, .shut_down = shut_down};

int cml_stream_abort(cml_stream *stream)
{
    if (!stream)
        return -EINVAL;
    atomic_store(&stream->is_aborted, true);
    return cml_close(stream);
}

static int open_stream(cml_stream **out, cml_io *io, const cml_transport *transport, void *state)
{
    if (!out || !io)
        return -EINVAL;
    if (transport->read && io->traits.access != ACCESS_DIRECT)
        return -ENOTSUP;
    cml_stream *stream = memory_new(sizeof *stream, 0, 0);
    if (!stream)
        return -ENOMEM;
    *stream = (cml_stream){
        .io = cml_retain(io),
        .transport = *transport,
        .state = state,
        .halves = {{.stuck_on = READING}, {.stuck_on = WRITING}},
        .deferred_end = NO_END,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
    };
    object_init(&stream->object, &stream_kind, "a stream");
    lock_init(&this_host()->locker, &stream->lock);
    cml_delivery_attach(stream);
    *out = stream;
    return CML_OK;
}

int cml_stream_open(cml_stream **out, cml_io *io)
{
    return open_stream(out, io, &(cml_transport){0}, NULL);
}

/* Nobody else has the descriptor yet, so no close can be using the stream while its FILE is set. */
int cml_stream_open_standard(cml_stream **out, int fd)
{
    if (!out || fd < STDIN_FILENO || fd > STDERR_FILENO)
        return -EINVAL;
    cml_io *io = NULL;
    CML_TRY(cml_io_share_standard(&io, fd));
    const int status = cml_stream_open(out, io);
    cml_release(io);
    CML_TRY(status);
    if (fd == STDIN_FILENO)
        (*out)->halves[READING].stdio = stdin;
    else
        (*out)->halves[WRITING].stdio = fd == STDOUT_FILENO ? stdout : stderr;
    return CML_OK;
}

int cml_stream_open_with_raw(size_t transport_size, cml_stream **out, cml_io *io, const cml_transport *transport,
                             void *state)
{
    cml_transport known;
    const bool is_valid = read_options(&known, sizeof known, transport, transport_size) && known.read && known.write;
    const int status = is_valid ? open_stream(out, io, &known, state) : -EINVAL;
    if (status != CML_OK)
        release_transport_state(&known, state);
    return status;
}

/* A caller that bypasses the macro passes no size, and so gets the first five functions, however the struct grows. */
int(cml_stream_open_with)(cml_stream **out, cml_io *io, const cml_transport *transport, void *state)
{
    return cml_stream_open_with_raw(offsetof(cml_transport, release) + sizeof transport->release, out, io, transport,
                                    state);
}

cml_io *cml_stream_io(const cml_stream *stream)
{
    return stream ? stream->io : NULL;
}

void *cml_transport_state(const cml_stream *stream, const cml_transport *transport)
{
    const bool matches =
        stream && transport && stream->transport.read == transport->read && stream->transport.write == transport->write;
    return matches ? stream->state : NULL;
}
