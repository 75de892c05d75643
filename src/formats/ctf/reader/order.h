/* Puts a stream's segments in time order, and drops packets that it holds twice. */
#ifndef SPUR_FORMATS_CTF_READER_ORDER_H
#define SPUR_FORMATS_CTF_READER_ORDER_H

#include "formats/ctf/reader/segment.h"

/* They come in order of file and offset. False without memory. */
bool segments_put_in_order(segment_list *segments, const struct program *program);

/* Orders by file and offset, for qsort. */
int segments_compare_place(const void *a, const void *b);

#endif
