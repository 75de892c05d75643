/* A stream's activity as its packet headers alone tell it. */
#ifndef SPUR_VIEWER_OVERVIEW_H
#define SPUR_VIEWER_OVERVIEW_H

#include "model/source.h"
#include "viewer/grid.h"

/* Spreads each part's bytes evenly over its time. Returns those of the parts that touch the view.
 */
uint64_t overview_draw_stream(const struct stream *stream, const struct raster *raster,
                              struct pixel *pixels);

#endif
