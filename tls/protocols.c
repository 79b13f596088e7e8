#include "protocols.h"

#include <cml.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "names.h"

/* Leaves room for the other extensions, which share 64 KiB with the list. */
enum { LONGEST_LIST = 32 * 1024 };

int cml_tls_protocols_parse(Protocols *protocols, const char *text)
{
    if (!text)
        return CML_OK;
    const size_t length = strlen(text);
    /* A space, as in "h2, http/1.1", would become part of a name that no peer knows. */
    if (length > LONGEST_LIST || strchr(text, ' ') || !cml_tls_is_plain_text((const unsigned char *)text, length))
        return -EINVAL;
    protocols->bytes = malloc(length + 1);
    if (!protocols->bytes)
        return -ENOMEM;
    for (size_t at = 0; at <= length;) {
        const size_t name_length = strcspn(text + at, ",");
        if (name_length == 0 || name_length > UCHAR_MAX)
            return -EINVAL;
        protocols->bytes[at] = (unsigned char)name_length;
        memcpy(protocols->bytes + at + 1, text + at, name_length);
        at += name_length + 1;
    }
    protocols->length = (unsigned)length + 1;
    return CML_OK;
}

int cml_tls_protocols_select(const Protocols *own, const unsigned char **name, unsigned char *name_length,
                             const unsigned char *offered, unsigned offered_length)
{
    if (own->length == 0)
        return SSL_TLSEXT_ERR_NOACK;
    unsigned char *common = NULL;
    if (SSL_select_next_proto(&common, name_length, own->bytes, own->length, offered, offered_length) !=
        OPENSSL_NPN_NEGOTIATED)
        return SSL_TLSEXT_ERR_ALERT_FATAL; /* as RFC 7301 requires */
    *name = common;
    return SSL_TLSEXT_ERR_OK;
}
