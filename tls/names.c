#include "names.h"

#include <cml.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "status.h"

static bool is_control(unsigned long character)
{
    return character < 0x20 || (character >= 0x7F && character <= 0x9F) || character == 0x061C || character == 0x200E ||
           character == 0x200F || (character >= 0x2028 && character <= 0x202E) ||
           (character >= 0x2066 && character <= 0x2069);
}

bool cml_tls_is_plain_text(const unsigned char *text, size_t length)
{
    for (size_t at = 0; at < length;) {
        unsigned long character = 0;
        const int size = UTF8_getc(text + at, (int)(length - at), &character);
        if (size <= 0 || is_control(character))
            return false;
        at += (size_t)size;
    }
    return true;
}

bool cml_tls_fold_host_name(char folded[HOST_NAME_SIZE], const char *name, size_t length)
{
    folded[0] = '\0';
    if (length == 0 || length >= HOST_NAME_SIZE || memchr(name, '\0', length))
        return false;
    if (name[length - 1] == '.')
        length--;
    for (size_t i = 0; i < length; i++) /* tolower would depend on the locale */
        folded[i] = (char)(name[i] >= 'A' && name[i] <= 'Z' ? name[i] - 'A' + 'a' : name[i]);
    folded[length] = '\0';
    return length > 0;
}

/* Programs put this name in logs and paths, so it may hold only the usual characters, and no empty label. */
static bool is_well_formed(const char *name)
{
    return name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.")] == '\0' && name[0] != '.' &&
           !strstr(name, "..") && name[strlen(name) - 1] != '.';
}

void cml_tls_server_name(char name[HOST_NAME_SIZE], const SSL *ssl)
{
    const char *sent = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
    if (!sent || !cml_tls_fold_host_name(name, sent, strlen(sent)) || !is_well_formed(name))
        name[0] = '\0';
}

const ASN1_STRING *cml_tls_common_name(const X509 *certificate)
{
    const X509_NAME *subject = X509_get_subject_name(certificate);
    for (int i = X509_NAME_entry_count(subject); i-- > 0;) {
        const X509_NAME_ENTRY *entry = X509_NAME_get_entry(subject, i);
        if (OBJ_obj2nid(X509_NAME_ENTRY_get_object(entry)) == NID_commonName)
            return X509_NAME_ENTRY_get_data(entry);
    }
    return NULL;
}

static const ASN1_STRING *first_textual_name(const GENERAL_NAMES *names)
{
    for (int i = 0; i < sk_GENERAL_NAME_num(names); i++) {
        const GENERAL_NAME *name = sk_GENERAL_NAME_value(names, i);
        if (name->type == GEN_DNS || name->type == GEN_URI || name->type == GEN_EMAIL)
            return name->d.ia5;
    }
    return NULL;
}

int cml_tls_holder_name(char **out, const X509 *certificate)
{
    const ASN1_STRING *name = cml_tls_common_name(certificate);
    GENERAL_NAMES *alternatives = name ? NULL : X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
    if (alternatives)
        name = first_textual_name(alternatives);
    unsigned char *text = NULL;
    const int length = name ? ASN1_STRING_to_UTF8(&text, name) : -1;
    GENERAL_NAMES_free(alternatives);
    if (length > 0 && cml_tls_is_plain_text(text, (size_t)length)) {
        *out = (char *)text;
        return CML_OK;
    }
    OPENSSL_free(text);
    *out = NULL;
    return cml_tls_lacked_memory() ? -ENOMEM : CML_OK;
}
