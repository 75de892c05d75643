#include "base/quote.h"

#include "base/digits.h"
#include "base/output.h"
#include "base/unicode.h"

static const char c_escapes[128] = {
    ['\\'] = '\\', ['\''] = '\'', ['"'] = '"',  ['?'] = '?',  ['\a'] = 'a', ['\b'] = 'b',
    [0x1B] = 'e',  ['\f'] = 'f',  ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't', ['\v'] = 'v',
};

static const char json_escapes[128] = {
    ['\\'] = '\\', ['"'] = '"',  ['\b'] = 'b', ['\f'] = 'f',
    ['\n'] = 'n',  ['\r'] = 'r', ['\t'] = 't',
};

static char *put_code(char *out, uint8_t byte, enum quoting quoting)
{
    return put_hex_byte(quoting == QUOTE_JSON ? PUT(out, "\\u00") : PUT(out, "\\x"), byte);
}

static char *put_non_ascii(char *out, const char *text, size_t size, bool valid,
                           enum quoting quoting)
{
    bool is_control = valid && (uint8_t)text[0] == 0xC2 && (uint8_t)text[1] < 0xA0;
    if (valid && !is_control)
        return mempcpy(out, text, size);
    if (quoting == QUOTE_JSON)
        return valid ? put_code(out, (uint8_t)text[1], quoting)
                     : out + utf8_encode(out, REPLACEMENT_CHARACTER);
    for (size_t i = 0; i < size; i++)
        out = put_code(out, (uint8_t)text[i], quoting);
    return out;
}

char *put_escaped(char *out, const char *text, size_t size, enum quoting quoting)
{
    const char *escapes = quoting == QUOTE_JSON ? json_escapes : c_escapes;
    for (const char *end = text + size; text < end;) {
        uint8_t byte = (uint8_t)*text;
        size_t used = 1;
        bool valid;
        if (byte >= 0x80 && quoting != QUOTE_C) {
            used = utf8_measure(text, (size_t)(end - text), &valid);
            out = put_non_ascii(out, text, used, valid, quoting);
        } else if (byte < 0x80 && escapes[byte]) {
            *out++ = '\\';
            *out++ = escapes[byte];
        } else if (byte < ' ' || byte == 0x7F) {
            out = put_code(out, byte, quoting);
        } else {
            *out++ = (char)byte;
        }
        text += used;
    }
    return out;
}

void buffer_put_quoted_text(struct buffer *buffer, const char *text, size_t size,
                            enum quoting quoting)
{
    if (!buffer_reserve(buffer, quoted_room(size)))
        return;
    /* The copy may be read past its end. */
    char *copy = PUT(buffer->data + buffer->size, "\"");
    size_t plain = size ? copy_plain_text(copy, memcpy(copy, text, size), size, quoting) : 0;
    char *out =
        plain < size ? put_escaped(copy + plain, text + plain, size - plain, quoting) : copy + size;
    output_finish(buffer, PUT(out, "\""));
}

static void put_visible(struct buffer *buffer, const char *text, const char *kept)
{
    size_t room = 4 * strlen(text) + 8;
    if (!buffer_reserve(buffer, room))
        return;
    text_make_printable(buffer->data + buffer->size, room, text, kept);
    buffer->size += strlen(buffer->data + buffer->size);
}

void buffer_put_printable(struct buffer *buffer, const char *text)
{
    put_visible(buffer, text, "");
}

void buffer_put_lines(struct buffer *buffer, const char *text)
{
    put_visible(buffer, text, "\t\n");
}
