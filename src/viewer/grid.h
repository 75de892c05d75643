/*
 * Lanes of cells over a trace's time, for views that have too much to read. Pages of cells are made
 * when first touched. All cells become twice as wide past a budget of memory, and when the trace
 * outgrows them.
 */
#ifndef SPUR_VIEWER_GRID_H
#define SPUR_VIEWER_GRID_H

#include "model/source.h"

enum {
    PAGE_CELLS = 512,
    MOST_CELLS = 1 << 18,
};

struct grid_cell {
    float amount;  /* of events, or of nanoseconds that spans cover */
    uint32_t name; /* 1 more than the number of one that has a large part in it, or 0 */
};

struct grid_lane {
    struct grid_cell **pages;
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
uint32_t grid_add_lane(struct grid *grid);

/* NULL without memory. */
struct grid_cell *grid_add_page(struct grid *grid, struct grid_lane *lane, size_t page);

/* Times outside the range go to its ends. */
static inline uint64_t grid_offset_of(const struct grid *grid, int64_t time_ns)
{
    return (uint64_t)MAX(MIN(time_ns, grid->range.end_ns), grid->range.begin_ns) -
           (uint64_t)grid->range.begin_ns;
}

static inline void grid_cell_add(struct grid_cell *cell, struct grid_cell more)
{
    cell->name = 2 * more.amount > cell->amount ? more.name : cell->name;
    cell->amount += more.amount;
}

/* A lane of 0 is made first. These two fail without memory. */
static inline bool grid_add(struct grid *grid, uint32_t *lane_number, size_t cell,
                            struct grid_cell more)
{
    if (UNLIKELY(!*lane_number) && !(*lane_number = grid_add_lane(grid)))
        return false;
    struct grid_lane *lane = &grid->lanes.items[*lane_number - 1];
    struct grid_cell *page = lane->pages[cell / PAGE_CELLS];
    if (UNLIKELY(!page) && !(page = grid_add_page(grid, lane, cell / PAGE_CELLS)))
        return false;
    grid_cell_add(&page[cell % PAGE_CELLS], more);
    return true;
}

/* Adds to each cell its part of the time. */
static inline bool grid_cover(struct grid *grid, uint32_t *lane_number, struct time_range times,
                              uint32_t name)
{
    uint64_t at = grid_offset_of(grid, times.begin_ns), end = grid_offset_of(grid, times.end_ns);
    do {
        uint64_t part_ns = MIN(end - at, (~at & ((UINT64_C(1) << grid->shift) - 1)) + 1);
        /* A span of no length must still show. */
        if (!grid_add(grid, lane_number, (size_t)(at >> grid->shift),
                      (struct grid_cell){part_ns ? (float)part_ns : 0.001f, name + 1}))
            return false;
        at += part_ns;
    } while (at < end);
    return true;
}

/* Lets the range end later. */
void grid_reach(struct grid *grid, int64_t end_ns);

/* Widens the cells until the grid is within its budget. */
void grid_fit_budget(struct grid *grid);

struct pixel {
    double amount;
    float most;    /* of one contribution, whose name it has */
    uint32_t name; /* as in a cell */
};

static inline void pixel_add(struct pixel *pixel, double amount, uint32_t name)
{
    pixel->amount += amount;
    if ((float)amount > pixel->most || !pixel->name)
        *pixel = (struct pixel){pixel->amount, (float)amount, name};
}

/* The pixels of a view. */
struct raster {
    struct time_range view;
    size_t width;
    double pixel_ns;
};

static inline struct raster raster_of(struct time_range view, size_t width)
{
    return (struct raster){view, width,
                           ((double)((uint64_t)view.end_ns - (uint64_t)view.begin_ns) + 1) /
                               (double)width};
}

/* Spreads an amount evenly over a time, and adds what falls into the view. */
void raster_spread(const struct raster *raster, struct pixel *pixels, int64_t begin_ns,
                   uint64_t duration_ns, double amount, uint32_t name);

/*
 * Adds a lane's cells to the pixels, which may be NULL, and returns their sum. Events count where
 * their cell starts, and give their name to every pixel that it touches.
 */
double grid_draw(const struct grid *grid, uint32_t lane_number, bool of_events,
                 const struct raster *raster, struct pixel *pixels);

/* The pixel that holds a time. Times outside the view go to its ends. */
static inline size_t pixel_at(struct time_range view, size_t width, int64_t time_ns)
{
    double offset_ns = (double)((uint64_t)MAX(time_ns, view.begin_ns) - (uint64_t)view.begin_ns);
    return (size_t)MIN(offset_ns * (double)width /
                           ((double)((uint64_t)view.end_ns - (uint64_t)view.begin_ns) + 1),
                       (double)(width - 1));
}

#endif
