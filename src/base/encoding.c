#include "base/encoding.h"

#include <errno.h>
#include <iconv.h>

#include "spur/spur.h"

/* UTF-32LE's mark starts with UTF-16LE's, so the later ones are tried first. */
static const struct {
    const char *name;
    const char *mark;
    size_t mark_bytes;
} encodings[] = {
    [ENCODING_UTF8] = {"UTF-8", "\xEF\xBB\xBF", 3},
    [ENCODING_UTF16LE] = {"UTF-16LE", "\xFF\xFE", 2},
    [ENCODING_UTF16BE] = {"UTF-16BE", "\xFE\xFF", 2},
    [ENCODING_UTF32LE] = {"UTF-32LE", "\xFF\xFE\0\0", 4},
    [ENCODING_UTF32BE] = {"UTF-32BE", "\0\0\xFE\xFF", 4},
};

struct text_start text_start_of(const void *bytes, size_t size)
{
    for (size_t i = COUNT_OF(encodings); i-- > 0;)
        if (size >= encodings[i].mark_bytes &&
            memcmp(bytes, encodings[i].mark, encodings[i].mark_bytes) == 0)
            return (struct text_start){(enum text_encoding)i, encodings[i].mark_bytes, false};
    const int8_t *head = bytes;
    return (struct text_start){
        .lacks_mark = size >= 4 && ((head[0] > 0 && !head[1] && head[2] >= 0 && !head[3]) ||
                                    (!head[0] && head[1] >= 0 && !head[2] && head[3] > 0))};
}

char *utf8_from_wide(char *out, const void *text, size_t size, enum text_encoding encoding,
                     size_t *left_bytes)
{
    iconv_t converter = iconv_open("UTF-8", encodings[encoding].name);
    if ((intptr_t)converter == -1)
        return NULL;
    char *in = (char *)text, *end = out + 2 * size + 3;
    while (size && iconv(converter, &in, &size, &out, &(size_t){(size_t)(end - out)}) == SIZE_MAX &&
           !(errno == EINVAL && left_bytes)) {
        size_t fault_bytes = MIN(size, encoding_unit_bytes(encoding));
        out += utf8_encode(out, REPLACEMENT_CHARACTER);
        in += fault_bytes;
        size -= fault_bytes;
    }
    iconv_close(converter);
    if (left_bytes)
        *left_bytes = size;
    return out;
}

bool text_decode(const char *path, const void *bytes, size_t size, struct buffer *out,
                 struct spur_error *error)
{
    struct text_start start = text_start_of(bytes, size);
    if (start.lacks_mark)
        return fail(error, SPUR_EINVALID, "%s: " UNMARKED_WIDE_TEXT, path);
    if (size == start.mark_bytes)
        return true;
    const char *text = (const char *)bytes + start.mark_bytes;
    size -= start.mark_bytes;
    if (start.encoding == ENCODING_UTF8) {
        buffer_append(out, text, size);
    } else if (buffer_reserve(out, 2 * size + 3)) {
        const char *end = utf8_from_wide(out->data + out->size, text, size, start.encoding, NULL);
        if (!end)
            return fail_errno(error, "%s: cannot convert from %s", path,
                              encodings[start.encoding].name);
        out->size = (size_t)(end - out->data);
    }
    return !out->failed || fail_memory(error);
}
