/* The XML encoding, with one event a line. */
#include "formats/modmed/elapsed.h"
#include "formats/modmed/writer.h"
#include "formats/modmed/xml_text.h"
#include "model/message.h"

/* The size of the character at the start of valid text if XML cannot hold it, else 0. */
static size_t forbidden_bytes(const char *text)
{
    if ((uint8_t)text[0] < ' ')
        return !is_xml_space(text[0]);
    return text[0] == '\xEF' && text[1] == '\xBF' && (text[2] | 1) == '\xBF' ? 3 : 0;
}

static bool has_forbidden(struct spur_value text)
{
    for (uint32_t i = 0; i < text.count; i++)
        if (forbidden_bytes(text.as.text + i))
            return true;
    return false;
}

/* White space other than blanks is spelt out, since parsers and editors change it. */
static void put_text(struct modmed_writer *w, struct spur_value text, bool has_escapes)
{
    static const char *const entities[128] = {
        ['<'] = "&lt;",  ['>'] = "&gt;",   ['&'] = "&amp;",  ['"'] = "&quot;",
        ['\t'] = "&#9;", ['\n'] = "&#10;", ['\r'] = "&#13;",
    };
    const char *run = text.as.text, *end = run + text.count;
    for (const char *at = run; at < end; at++) {
        uint8_t byte = (uint8_t)*at;
        const char *entity = byte < COUNT_OF(entities) ? entities[byte] : NULL;
        size_t escaped = forbidden_bytes(at) + (has_escapes && byte == '\\');
        if (LIKELY(!entity && !escaped))
            continue;
        buffer_append(&w->out, run, (size_t)(at - run));
        if (entity) {
            buffer_puts(&w->out, entity);
        } else if (has_escapes) {
            buffer_printf(&w->out, "\\u%04x", escaped == 1 ? byte : 0xFFFE + (at[2] & 1));
        } else {
            WRITER_WARN(w, "control characters in names became U+FFFD");
            buffer_puts(&w->out, "&#xFFFD;");
        }
        at += escaped ? escaped - 1 : 0;
        run = at + 1;
    }
    buffer_append(&w->out, run, (size_t)(end - run));
}

static void put_string(struct modmed_writer *w, const struct spur_value *value)
{
    struct spur_value text = writer_valid_text(w, *value);
    bool has_escapes = has_forbidden(text);
    if (text.type == &timestamp_type)
        buffer_puts(&w->out, " type=\"dateTimeStamp\"");
    else if (xml_text_spells_value(text.as.text, text.count))
        buffer_puts(&w->out, " type=\"string\"");
    buffer_puts(&w->out,
                has_escapes ? " " XML_ESCAPES_ATTRIBUTE "=\"" XML_ESCAPES_VALUE "\">" : ">");
    put_text(w, text, has_escapes);
}

static void put_scalar(struct buffer *out, const struct spur_value *value)
{
    buffer_puts(out, value->kind == SPUR_KIND_BOOL    ? " type=\"boolean\">"
                     : value->kind == SPUR_KIND_FLOAT ? " type=\"precisionDecimal\">"
                     : value->kind == SPUR_KIND_BLOB  ? " type=\"hexBinary\">"
                                                      : " type=\"integer\">");
    if (value->kind == SPUR_KIND_FLOAT && isinf(value->as.f64)) {
        buffer_puts(out, value->as.f64 < 0 ? "-INF" : "INF");
    } else if (value->kind != SPUR_KIND_BLOB) {
        value_put_text(out, value);
    } else if (buffer_reserve(out, 2 * (size_t)value->count)) {
        for (uint32_t i = 0; i < value->count; i++, out->size += 2)
            put_hex_byte(out->data + out->size, value->as.bytes[i]);
    }
}

/* An element of a sequence has no name. */
static void put_element(struct modmed_writer *w, const char *name, const struct spur_value *value)
{
    char letter = value->kind == SPUR_KIND_STRUCT  ? 'r'
                  : value->kind == SPUR_KIND_ARRAY ? 's'
                  : value->kind == SPUR_KIND_NULL  ? 'n'
                                                   : 't';
    buffer_append(&w->out, (const char[]){'<', letter}, 2);
    if (name) {
        buffer_puts(&w->out, " name=\"");
        put_text(w, writer_valid_text(w, text_value(name, strlen(name))), false);
        buffer_puts(&w->out, "\"");
    }
    if (letter == 'n') {
        buffer_puts(&w->out, "/>");
        return;
    }
    if (value->kind == SPUR_KIND_STRING) {
        put_string(w, value);
    } else if (letter == 't') {
        put_scalar(&w->out, value);
    } else {
        buffer_puts(&w->out, ">");
        for (uint32_t i = 0; i < value->count; i++)
            put_element(w, letter == 'r' ? value->type->members[i].name : NULL,
                        &value->as.items[i]);
    }
    buffer_append(&w->out, (const char[]){'<', '/', letter, '>'}, 4);
}

static void put_items(struct modmed_writer *w, const item_list *list, const char *after_each)
{
    for (size_t i = 0; i < list->count; i++) {
        put_element(w, list->items[i].name, &list->items[i].value);
        buffer_puts(&w->out, after_each);
    }
}

static void begin_xml(struct modmed_writer *w, const item_list *side_items)
{
    buffer_puts(&w->out, "<?xml version=\"1.0\" encoding=\"utf-8\"?>\n<trace>\n");
    put_items(w, side_items, "\n");
    buffer_puts(&w->out, "<s name=\"_events\">\n");
}

static void put_xml_items(struct modmed_writer *w)
{
    put_items(w, &w->items, "");
}

static void put_xml_event(struct modmed_writer *w)
{
    char elapsed[ELAPSED_ROOM];
    buffer_puts(&w->out, "<r><t name=\"_elapsed_s\" type=\"precisionDecimal\">");
    buffer_append(&w->out, elapsed, (size_t)(put_elapsed(elapsed, w->elapsed_attos) - elapsed));
    buffer_puts(&w->out, "</t>");
    put_xml_items(w);
    buffer_append(&w->out, w->prepared.text, w->prepared.size);
    buffer_puts(&w->out, "</r>\n");
}

static void end_xml(struct modmed_writer *w, const item_list *side_items)
{
    buffer_puts(&w->out, "</s>\n");
    put_items(w, side_items, "\n");
    buffer_puts(&w->out, "</trace>\n");
}

const struct encoder xml_encoder = {0, begin_xml, put_xml_event, end_xml, NULL, put_xml_items};
