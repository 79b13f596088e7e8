#include "debug/json.h"

#include "base/compiler.h"

enum { LONGEST_ESCAPE = sizeof "\\ufffd" - 1, REPLACEMENT = 0xfffd };

/* Returns the length of the first character, or 0 if it is cut short, overlong, a surrogate or beyond Unicode. */
static size_t utf8_length(const unsigned char *text)
{
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    if (*text < 0x80)
        return 1;
    if (*text < 0xc0 || *text >= 0xf8)
        return 0;
    const size_t length = 2U + (*text >= 0xe0) + (*text >= 0xf0);
    uint32_t code = *text & 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    return code >= least[length] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? length : 0;
}

static char *put_escape(char *end, unsigned code)
{
    *end++ = '\\';
    *end++ = 'u';
    for (int shift = 12; shift >= 0; shift -= 4)
        *end++ = "0123456789abcdef"[code >> shift & 0xf];
    return end;
}

void cml_json_escape(char out[static JSON_TEXT_SIZE], const char *text)
{
    char *end = out;
    for (const unsigned char *at = (const unsigned char *)text;
         *at != '\0' && end - out < JSON_TEXT_SIZE - LONGEST_ESCAPE;) {
        size_t length = utf8_length(at);
        if (length == 0 || *at < ' ' || *at == '"' || *at == '\\') {
            end = put_escape(end, length == 0 ? REPLACEMENT : *at);
            at++;
        } else {
            while (length-- > 0)
                *end++ = (char)*at++;
        }
    }
    *end = '\0';
}
