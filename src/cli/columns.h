/* Text in aligned columns. */
#ifndef SPUR_CLI_COLUMNS_H
#define SPUR_CLI_COLUMNS_H

#include "base/buffer.h"

enum alignment {
    TO_LEFT,
    TO_RIGHT,
};

/* A zeroed one is empty and ready. Running out of memory shows in the buffer that it is put into.
 */
struct columns {
    struct buffer cells; /* each an alignment, its text and a NUL; a line feed ends a row */
    VECTOR(size_t) widths;
    size_t column; /* of the next cell */
};

/* Control characters in the text are escaped. */
void columns_add(struct columns *columns, enum alignment alignment, const char *text);
void columns_end_row(struct columns *columns);

/* Appends the rows, and frees the columns. */
void columns_put(struct columns *columns, struct buffer *out);

#endif
