#include "wire.h"

#include <openssl/ssl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* More than any flight of a handshake. A peer that provokes replies and never reads them cannot make the wire keep
 * more. */
enum { MOST_UNSENT = 256 * 1024 };

/* Sending this many full records at a time makes a bulk transfer on two cores about a quarter faster. */
enum { GATHERED_RECORDS = 4 };

static const char method_name[] = "libcml";

void cml_tls_wire_clear(Wire *wire)
{
    free(wire->unsent);
    wire->unsent = NULL;
    wire->length = wire->capacity = 0;
    wire->is_gathering = false;
}

static int send_unsent(Wire *wire)
{
    while (wire->length > 0) {
        const ssize_t sent = cml_transport_write(wire->io, wire->unsent, wire->length);
        CML_TRY(sent);
        wire->length -= (size_t)sent;
        memmove(wire->unsent, wire->unsent + sent, wire->length);
    }
    return CML_OK;
}

int cml_tls_wire_flush(Wire *wire)
{
    CML_TRY(send_unsent(wire));
    cml_tls_wire_clear(wire);
    return CML_OK;
}

int cml_tls_wire_make_room(Wire *wire)
{
    return wire->length < (size_t)GATHERED_RECORDS * SSL3_RT_MAX_PLAIN_LENGTH ? CML_OK : send_unsent(wire);
}

static int keep(Wire *wire, const char *bytes, size_t size)
{
    const size_t length = wire->length + size;
    if (length > MOST_UNSENT)
        return CML_TLS_PROTOCOL;
    if (length > wire->capacity) {
        char *unsent = realloc(wire->unsent, length);
        if (!unsent)
            return -ENOMEM;
        wire->unsent = unsent;
        wire->capacity = length;
    }
    memcpy(wire->unsent + wire->length, bytes, size);
    wire->length = length;
    return CML_OK;
}

/* The next flush reports an error of the descriptor. OpenSSL would refuse to read after seeing that error. */
static int write_bytes(BIO *bio, const char *bytes, size_t size, size_t *written)
{
    Wire *wire = BIO_get_data(bio);
    const bool is_sent_now = wire->length == 0 && size < SSL3_RT_MAX_PLAIN_LENGTH && !wire->is_gathering;
    const ssize_t result = is_sent_now ? cml_transport_write(wire->io, bytes, size) : 0;
    const size_t sent = result > 0 ? (size_t)result : 0;
    BIO_clear_retry_flags(bio);
    if (sent < size && wire->failure == CML_OK)
        wire->failure = keep(wire, bytes + sent, size - sent);
    *written = wire->failure == CML_OK ? size : 0;
    return wire->failure == CML_OK;
}

/* To OpenSSL every failure is a reason to retry, since only the transport can tell which failures last. */
static int read_bytes(BIO *bio, char *bytes, size_t size, size_t *count)
{
    Wire *wire = BIO_get_data(bio);
    const ssize_t result = cml_transport_read(wire->io, bytes, size);
    BIO_clear_retry_flags(bio);
    if (result <= 0)
        BIO_set_retry_read(bio);
    wire->input_status = result > 0 ? CML_OK : result == 0 ? CML_TLS_TRUNCATED : (int)result;
    *count = result > 0 ? (size_t)result : 0;
    return result > 0;
}

static long control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio;
    (void)number;
    (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

/* The method is made on first use, and kept for the life of the process. Returns NULL without memory. */
static const BIO_METHOD *wire_method(void)
{
    static BIO_METHOD *_Atomic shared;
    BIO_METHOD *earlier = atomic_load(&shared);
    if (earlier)
        return earlier;
    BIO_METHOD *method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, method_name);
    if (method && BIO_meth_set_write_ex(method, write_bytes) && BIO_meth_set_read_ex(method, read_bytes) &&
        BIO_meth_set_ctrl(method, control) && atomic_compare_exchange_strong(&shared, &earlier, method))
        return method;
    BIO_meth_free(method);
    return earlier;
}

BIO *cml_tls_wire_bio(Wire *wire)
{
    const BIO_METHOD *method = wire_method();
    BIO *bio = method ? BIO_new(method) : NULL;
    if (bio) {
        BIO_set_data(bio, wire);
        BIO_set_init(bio, 1);
    }
    return bio;
}

Wire *cml_tls_wire_of(BIO *bio)
{
    return strcmp(BIO_method_name(bio), method_name) == 0 ? BIO_get_data(bio) : NULL;
}
