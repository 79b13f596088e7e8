#include "host_index.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>

#include "names.h"
#include "status.h"

static int add_name(HostIndex *index, const Identity *identity, const ASN1_STRING *name)
{
    char folded[HOST_NAME_SIZE];
    if (!cml_tls_fold_host_name(folded, (const char *)ASN1_STRING_get0_data(name), (size_t)ASN1_STRING_length(name)))
        return CML_OK;
    if (index->count == index->capacity) {
        const size_t capacity = 2 * index->capacity + 1;
        HostEntry *entries = realloc(index->entries, capacity * sizeof *entries);
        if (!entries)
            return -ENOMEM;
        index->entries = entries;
        index->capacity = capacity;
    }
    char *copy = strdup(folded);
    if (!copy)
        return -ENOMEM;
    index->entries[index->count++] = (HostEntry){copy, identity};
    return CML_OK;
}

int cml_tls_host_index_add(HostIndex *index, const Identity *identity)
{
    const size_t count_before = index->count;
    int presence = 0;
    GENERAL_NAMES *names = X509_get_ext_d2i(identity->certificate, NID_subject_alt_name, &presence, NULL);
    int status = !names && presence >= 0 ? cml_tls_setup_failure() : CML_OK;
    for (int i = 0; i < sk_GENERAL_NAME_num(names) && status == CML_OK; i++) {
        const GENERAL_NAME *name = sk_GENERAL_NAME_value(names, i);
        if (name->type == GEN_DNS)
            status = add_name(index, identity, name->d.dNSName);
    }
    GENERAL_NAMES_free(names);
    CML_TRY(status);
    const ASN1_STRING *common_name = cml_tls_common_name(identity->certificate);
    if (index->count == count_before && common_name)
        CML_TRY(add_name(index, identity, common_name));
    return (int)(index->count - count_before);
}

static int compare_entries(const void *left, const void *right)
{
    const HostEntry *a = left;
    const HostEntry *b = right;
    const int order = strcmp(a->name, b->name);
    return order != 0 ? order : (a->identity > b->identity) - (a->identity < b->identity);
}

void cml_tls_host_index_sort(HostIndex *index)
{
    if (index->count > 0)
        qsort(index->entries, index->count, sizeof *index->entries, compare_entries);
}

static int compare_with_name(const void *name, const void *entry)
{
    return strcmp(name, ((const HostEntry *)entry)->name);
}

/* Returns the first entry for the name, or NULL. */
static const HostEntry *find(const HostIndex *index, const char *name)
{
    const HostEntry *entry = bsearch(name, index->entries, index->count, sizeof *entry, compare_with_name);
    while (entry && entry > index->entries && compare_with_name(name, entry - 1) == 0)
        entry--;
    return entry;
}

/* A wildcard stands for exactly one label. This overwrites the end of the name's first label. */
static const HostEntry *find_wildcard(const HostIndex *index, char *name)
{
    char *dot = strchr(name, '.');
    if (!dot)
        return NULL;
    dot[-1] = '*';
    return find(index, dot - 1);
}

bool cml_tls_host_index_choose(const HostIndex *index, SSL *ssl, bool is_customized)
{
    if (index->count == 0)
        return true;
    char name[HOST_NAME_SIZE];
    cml_tls_server_name(name, ssl);
    const HostEntry *first = find(index, name);
    if (!first)
        first = find_wildcard(index, name);
    if (!first)
        return true;
    SSL_certs_clear(ssl);
    if (!cml_tls_identity_use(first->identity, ssl, is_customized))
        return false;
    const HostEntry *end = index->entries + index->count;
    for (const HostEntry *entry = first + 1; entry < end && compare_with_name(first->name, entry) == 0; entry++)
        if (!cml_tls_identity_use(entry->identity, ssl, is_customized))
            ERR_clear_error(); /* an earlier identity has the same type of key */
    return true;
}

void cml_tls_host_index_clear(HostIndex *index)
{
    for (size_t i = 0; i < index->count; i++)
        free(index->entries[i].name);
    free(index->entries);
}
