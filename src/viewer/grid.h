/*
 * Lanes of cells over a trace's time, for views that have too many events to read. Pages of cells
 * are made when first touched, and past a budget of memory all cells become twice as wide.
 */
#ifndef SPUR_VIEWER_GRID_H
#define SPUR_VIEWER_GRID_H

#include "model/source.h"

enum {
    PAGE_CELLS = 512,
    MOST_CELLS = 1 << 18,
};

struct grid_lane {
    bool counts; /* else a cell is 1 more than a name's number, or 0 */
    uint32_t **pages;
};

struct grid {
    struct time_range range;
    unsigned shift;    /* a cell is 2^shift nanoseconds */
    size_t page_count; /* of a lane */
    size_t size_bytes;
    VECTOR(struct grid_lane) lanes; /* numbered from 1 */
};

/* It gets at most that many cells a lane, and more than half as many where time allows. */
void grid_init(struct grid *grid, struct time_range range, uint64_t cell_count);
void grid_free(struct grid *grid);

/* Returns the lane's number, or 0 without memory. */
uint32_t grid_add_lane(struct grid *grid, bool counts);

/* NULL without memory. */
uint32_t *grid_add_page(struct grid *grid, struct grid_lane *lane, size_t page);

/* Times outside the range go to its ends. */
static inline size_t grid_cell_at(const struct grid *grid, int64_t time_ns)
{
    return (size_t)(((uint64_t)MAX(MIN(time_ns, grid->range.end_ns), grid->range.begin_ns) -
                     (uint64_t)grid->range.begin_ns) >>
                    grid->shift);
}

/* Counts an event, or notes a name. A lane of 0 is made first. False without memory. */
static inline bool grid_mark(struct grid *grid, uint32_t *lane_number, bool counts, int64_t time_ns,
                             uint32_t name)
{
    if (UNLIKELY(!*lane_number) && !(*lane_number = grid_add_lane(grid, counts)))
        return false;
    struct grid_lane *lane = &grid->lanes.items[*lane_number - 1];
    size_t cell = grid_cell_at(grid, time_ns);
    uint32_t *page = lane->pages[cell / PAGE_CELLS];
    if (UNLIKELY(!page) && !(page = grid_add_page(grid, lane, cell / PAGE_CELLS)))
        return false;
    uint32_t *value = &page[cell % PAGE_CELLS];
    *value = counts ? *value + (*value < UINT32_MAX) : name + 1;
    return true;
}

/* Widens the cells until the grid is within its budget. */
void grid_fit_budget(struct grid *grid);

/*
 * Adds a lane's cells to the pixels of a view. A cell counts where it starts, and `lit` gets 1 for
 * each pixel that it touches; names are drawn on all those. Either array may be NULL. Returns the
 * sum.
 */
uint64_t grid_draw(const struct grid *grid, uint32_t lane_number, struct time_range view,
                   size_t width, uint64_t *pixels, uint8_t *lit);

/* The pixel that holds a time. Times outside the view go to its ends. */
static inline size_t pixel_at(struct time_range view, size_t width, int64_t time_ns)
{
    double offset_ns = (double)((uint64_t)MAX(time_ns, view.begin_ns) - (uint64_t)view.begin_ns);
    return (size_t)MIN(offset_ns * (double)width /
                           ((double)((uint64_t)view.end_ns - (uint64_t)view.begin_ns) + 1),
                       (double)(width - 1));
}

#endif
