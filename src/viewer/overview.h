/* A stream's activity as its packet headers alone tell it. */
#ifndef SPUR_VIEWER_OVERVIEW_H
#define SPUR_VIEWER_OVERVIEW_H

#include "model/source.h"

/* Spreads each part's bytes evenly over its time. Returns those of the parts that touch the view.
 */
uint64_t overview_draw_stream(const struct stream *stream, struct time_range view, size_t width,
                              double *pixels);

#endif
