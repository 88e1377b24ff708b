#include "xml/decode.h"

#include "base/text.h"

#include <iconv.h>
#include <string.h>

static bool starts_with(struct cursor bytes, const char *mark, size_t length)
{
    return (size_t)(bytes.end - bytes.at) >= length && memcmp(bytes.at, mark, length) == 0;
}

/* Every dialect starts with ASCII, so a zero byte shows UTF-16 even without a mark. */
static const char *wide_encoding(struct cursor bytes)
{
    if (bytes.end - bytes.at < 2)
        return NULL;
    if (starts_with(bytes, "\xff\xfe\0\0", 4) || starts_with(bytes, "\0\0\xfe\xff", 4))
        return "UTF-32";
    if (starts_with(bytes, "\xff\xfe", 2) || !bytes.at[1])
        return "UTF-16LE";
    return starts_with(bytes, "\xfe\xff", 2) || !bytes.at[0] ? "UTF-16BE" : NULL;
}

static bool convert(const char *encoding, struct cursor bytes, byte_vec *out)
{
    size_t left = (size_t)(bytes.end - bytes.at), room = 4 * left;
    iconv_t converter = iconv_open("UTF-8", encoding);
    if (converter == (iconv_t)-1)
        return false;
    char *from = (char *)bytes.at, *to = VEC_RESERVE(*out, room) ? (char *)out->items : NULL;
    bool converted = to && iconv(converter, &from, &left, &to, &room) != (size_t)-1;
    out->count = converted ? (size_t)(to - (char *)out->items) : 0;
    iconv_close(converter);
    return converted;
}

/* What an XML declaration names counts only for bytes that are not UTF-8. */
static bool find_declared(const char *text, char encoding[32])
{
    text += strspn(text, TEXT_SPACES);
    const char *at =
        text_starts_with(text, "<?xml") ? memmem(text, strcspn(text, ">"), "encoding", 8) : NULL;
    if (!at || text_is_utf8(text))
        return false;
    at += 8 + strspn(at + 8, "=\"' ");
    return text_format(encoding, 32, "%.*s", (int)strcspn(at, "\"'/"), at) && *encoding;
}

/* A byte that is not UTF-8 is Latin-1, so an old comment may stand beside a new path. */
static void put_lines(const char *text, byte_vec *out)
{
    text += text_starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
    for (size_t length; *text; text += MAX(length, 1)) {
        length = text_utf8_length(text);
        if (!length)
            text_put_utf8(out, (uint8_t)*text);
        else if (*text != '\r')
            bytes_put(out, text, length);
        else if (text[1] != '\n')
            bytes_append(out, "\n");
    }
}

bool decode_text(struct cursor bytes, byte_vec *out)
{
    char declared[32];
    byte_vec narrow = {0}, converted = {0};
    const char *wide = wide_encoding(bytes);
    bool is_text = wide ? convert(wide, bytes, &narrow)
                        : bytes_put(&narrow, bytes.at, (size_t)(bytes.end - bytes.at));
    const char *text = bytes_as_text(&narrow);
    is_text &= strlen(text) == narrow.count;
    if (is_text && find_declared(text, declared) && convert(declared, bytes, &converted))
        text = bytes_as_text(&converted);
    if (is_text)
        put_lines(text, out);
    VEC_FREE(narrow);
    VEC_FREE(converted);
    return is_text;
}
