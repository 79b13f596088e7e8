#include "tls_issuer.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>

enum { SECONDS_A_DAY = 24 * 60 * 60, PART_SIZE = 32 };

/* Each path is stored after a '<', for contents_of. */
static FILE *create(const char **path)
{
    static char parts[256][PART_SIZE];
    static int count;
    EXPECT(count < COUNT_OF(parts));
    char *part = parts[count++];
    snprintf(part, PART_SIZE, "<made-XXXXXX");
    enter_certificates();
    FILE *file = fdopen(mkstemp(part + 1), "w");
    EXPECT(file != NULL);
    *path = part + 1;
    return file;
}

const char *contents_of(const char *path)
{
    return path - 1;
}

typedef struct {
    X509 *certificate;
    EVP_PKEY *key;
} Authority;

static Authority read_authority(void)
{
    FILE *file = fopen("authority.pem", "r");
    EXPECT(file != NULL);
    Authority authority;
    authority.certificate = PEM_read_X509(file, NULL, NULL, NULL);
    authority.key = PEM_read_PrivateKey(file, NULL, NULL, NULL);
    fclose(file);
    return authority;
}

static void free_authority(Authority authority)
{
    X509_free(authority.certificate);
    EVP_PKEY_free(authority.key);
}

static void add_name(X509 *certificate, int field, const char *text, int length)
{
    if (text)
        EXPECT(X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), field, V_ASN1_UTF8STRING,
                                          (const unsigned char *)text, length ? length : -1, -1, 0));
}

static void add_extension(X509 *certificate, int kind, const char *text)
{
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, NULL, kind, text);
    EXPECT(extension && X509_add_ext(certificate, extension, -1));
    X509_EXTENSION_free(extension);
}

const char *issue_to(Holder holder)
{
    const char *path = NULL;
    FILE *file = create(&path);
    const Authority authority = read_authority();
    EVP_PKEY *key = holder.rsa_bits ? EVP_RSA_gen(holder.rsa_bits) : EVP_EC_gen("P-256");
    X509 *certificate = X509_new();
    X509_set_version(certificate, X509_VERSION_3);
    ASN1_INTEGER_set(X509_get_serialNumber(certificate), holder.serial);
    X509_gmtime_adj(X509_getm_notBefore(certificate), -SECONDS_A_DAY);
    X509_gmtime_adj(X509_getm_notAfter(certificate), holder.seconds ? holder.seconds : SECONDS_A_DAY);
    X509_set_issuer_name(certificate, X509_get_subject_name(authority.certificate));
    X509_set_pubkey(certificate, key);
    add_name(certificate, NID_organizationName, "tests", 0);
    add_name(certificate, NID_commonName, holder.name, holder.name_length);
    add_name(certificate, NID_commonName, holder.last_name, 0);
    if (holder.alternatives)
        add_extension(certificate, NID_subject_alt_name, holder.alternatives);
    if (holder.padding) {
        char *comment = calloc((size_t)holder.padding + 1, 1);
        add_extension(certificate, NID_netscape_comment, memset(comment, 'x', (size_t)holder.padding));
        free(comment);
    }
    EXPECT(X509_sign(certificate, authority.key, EVP_sha256()) && PEM_write_X509(file, certificate) &&
           PEM_write_PrivateKey(file, key, NULL, NULL, 0, NULL, NULL) && fclose(file) == 0);
    X509_free(certificate);
    EVP_PKEY_free(key);
    free_authority(authority);
    return path;
}

const char *revoke_serial(long serial)
{
    const char *path = NULL;
    FILE *file = create(&path);
    const Authority authority = read_authority();
    ASN1_TIME *earlier = X509_gmtime_adj(NULL, -SECONDS_A_DAY);
    ASN1_INTEGER *number = ASN1_INTEGER_new();
    X509_REVOKED *entry = X509_REVOKED_new();
    X509_CRL *list = X509_CRL_new();
    EXPECT(ASN1_INTEGER_set(number, serial) && X509_REVOKED_set_serialNumber(entry, number) &&
           X509_REVOKED_set_revocationDate(entry, earlier) && X509_CRL_add0_revoked(list, entry) &&
           X509_CRL_set_issuer_name(list, X509_get_subject_name(authority.certificate)) &&
           X509_CRL_set1_lastUpdate(list, earlier) && X509_CRL_sign(list, authority.key, EVP_sha256()) &&
           PEM_write_X509_CRL(file, list) && fclose(file) == 0);
    X509_CRL_free(list);
    ASN1_INTEGER_free(number);
    ASN1_TIME_free(earlier);
    free_authority(authority);
    return path;
}

static void copy_file(FILE *out, const char *path)
{
    FILE *in = fopen(path, "r");
    EXPECT(in != NULL);
    for (int byte; (byte = getc(in)) != EOF;)
        putc(byte, out);
    fclose(in);
}

const char *compose_from(const char *const *parts)
{
    const char *path = NULL;
    FILE *file = create(&path);
    for (; *parts; parts++)
        if (**parts == '<')
            copy_file(file, *parts + 1);
        else
            fputs(*parts, file);
    EXPECT_OK(fclose(file));
    return path;
}
