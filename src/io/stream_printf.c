/* Formatted output, which a stream takes whole or not at all. */
#include "io/stream_output.h"

/* The callers of cml_stream_printf have their formats checked. */
#pragma GCC diagnostic ignored "-Wformat-nonliteral"

/* A call of cml_stream_vprintf. */
typedef struct {
    const char *format;
    va_list arguments;
    int error_number; /* the caller's errno, for %m */
    size_t needed;    /* the room that the text is known to need, with vsnprintf's NUL */
} Text;

static bool has_room_for_text(cml_stream *stream, const void *data, size_t size)
{
    (void)size;
    const Text *text = data;
    const Bytes *output = output_of(stream);
    return text->needed <= bytes_room(output) || (bytes_length(output) == 0 && !cml_stream_is_held_back(stream));
}

/* Formats the text into the room behind the output, and sets text->needed. Returns CML_OK or -errno. */
static int format_text(const Bytes *output, Text *text)
{
    va_list arguments;
    va_copy(arguments, text->arguments);
    errno = text->error_number;
    const int length = vsnprintf(output->memory + output->end, bytes_room(output), text->format, arguments);
    va_end(arguments);
    text->needed = (size_t)MAX_OF(length, 0) + 1;
    return length < 0 ? -errno : CML_OK;
}

/* Takes the whole text or nothing. A text that does not fit waits for an empty buffer, which then grows to hold it.
 * Returns CML_OK, or the count of buffered bytes if they should go on at once: a close has only seconds to deliver a
 * large buffer, and a later printf would overtake a standard stream's buffer. */
static ssize_t write_text(cml_stream *stream, void *data, size_t size)
{
    (void)size;
    Text *text = data;
    Bytes *output = output_of(stream);
    CML_TRY(cml_stream_hold_back(stream));
    do {
        if (text->needed > bytes_room(output))
            CML_TRY(cml_stream_drain(stream));
        if (text->needed > bytes_room(output) && !bytes_resize(output, MAX_OF(text->needed, BYTES_CAPACITY)))
            return -ENOMEM;
        CML_TRY(format_text(output, text));
    } while (text->needed > bytes_room(output));
    output->end += text->needed - 1;
    if (writes_to_stdio(stream) && cml_standard_put(stream, bytes_first(output), bytes_length(output)))
        bytes_drop(output, bytes_length(output));
    return writes_to_stdio(stream) || output->capacity > BYTES_CAPACITY ? (ssize_t)bytes_length(output) : CML_OK;
}

static const StreamCall formatting = {STREAM_SOURCE("to write to", WRITING), write_text, has_room_for_text};

int cml_stream_vprintf(cml_stream *stream, const char *format, va_list arguments)
{
    Text text = {.format = format, .error_number = errno, .needed = 1};
    va_copy(text.arguments, arguments);
    ssize_t result =
        cml_stream_sync(format ? buffer_event(&formatting.gated.source, stream, &text, 0) : invalid_event());
    va_end(text.arguments);
    if (likely(result <= 0))
        return (int)result;
    /* The stream has taken the text, however this wait ends. */
    result = cml_stream_await_drain(stream);
    return result == CML_CANCELED || result == CML_TIMEOUT ? CML_OK : (int)result;
}

int cml_stream_printf(cml_stream *stream, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int status = cml_stream_vprintf(stream, format, arguments);
    va_end(arguments);
    return status;
}
