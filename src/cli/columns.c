#include "cli/columns.h"

#include "base/quote.h"

enum {
    GAP = 2,
    WIDEST = 64, /* a longer cell sticks out, and does not widen the others */
};

static size_t count_characters(const char *text, size_t size)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += (text[i] & 0xC0) != 0x80;
    return count;
}

void columns_add(struct columns *columns, enum alignment alignment, const char *text)
{
    struct buffer *cells = &columns->cells;
    buffer_puts(cells, alignment == TO_LEFT ? "<" : ">");
    size_t start = cells->size;
    buffer_put_printable(cells, text);
    cells->failed |= columns->column == columns->widths.count && !VECTOR_PUSH(&columns->widths, 0);
    if (cells->failed)
        return;
    size_t *width = &columns->widths.items[columns->column++];
    *width = MIN(MAX(*width, count_characters(cells->data + start, cells->size - start)),
                 (size_t)WIDEST);
    buffer_append(cells, "", 1);
}

void columns_end_row(struct columns *columns)
{
    buffer_puts(&columns->cells, "\n");
    columns->column = 0;
}

void columns_put(struct columns *columns, struct buffer *out)
{
    const struct buffer *cells = &columns->cells;
    out->failed |= cells->failed;
    size_t column = 0, spaces = 0;
    for (size_t at = 0; at < cells->size && !out->failed; at++) {
        char mark = cells->data[at];
        if (mark == '\n') {
            buffer_puts(out, "\n");
            column = spaces = 0;
            continue;
        }
        const char *text = cells->data + at + 1;
        size_t size = strlen(text), width = columns->widths.items[column++];
        size_t padding = width - MIN(count_characters(text, size), width);
        spaces += mark == '>' ? padding : 0;
        if (size) {
            buffer_printf(out, "%*s%s", (int)spaces, "", text);
            spaces = 0;
        }
        spaces += GAP + (mark == '<' ? padding : 0);
        at += size + 1;
    }
    buffer_free(&columns->cells);
    VECTOR_FREE(&columns->widths);
}
