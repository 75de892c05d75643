/*
 * What the commas and points in a table's numbers mean. 1,007 and 1.007 can each be two numbers,
 * and only the file's other numbers tell which.
 */
#ifndef SPUR_FORMATS_MODMED_SEPARATORS_H
#define SPUR_FORMATS_MODMED_SEPARATORS_H

#include "formats/modmed/reader.h"

enum {
    LONGEST_SEPARATED_NUMBER = 512
};

/* Zero it, and set the first two. */
struct separators {
    size_t elapsed_column;
    bool may_be_quoted; /* any number */
    bool is_surveyed;
    unsigned seen[2]; /* a bit for each decimal separator: of other cells, and of _elapsed_s */
};

enum spelling {
    SPELT_OTHERWISE, /* as JSON, or as no number */
    SPELT_NUMBER,
    SPELT_AMBIGUOUSLY,
};

/* For SPELT_NUMBER, `plain` gets the number with a point and no groups. It needs room for the
 * longest. */
enum spelling separators_read(struct separators *separators, struct reader *reader,
                              const char *text, size_t size, bool is_elapsed, char *plain,
                              size_t *plain_size);

#endif
