#include "viewer/grid.h"

#include <string.h>

enum {
    BUDGET_BYTES = 160 << 20,
    PAGE_BYTES = PAGE_CELLS * sizeof(struct grid_cell),
};

static size_t cell_at(const struct grid *grid, int64_t time_ns)
{
    return (size_t)(grid_offset_of(grid, time_ns) >> grid->shift);
}

void grid_init(struct grid *grid, struct time_range range, uint64_t cell_count)
{
    cell_count = MAX(MIN(cell_count, (uint64_t)MOST_CELLS), (uint64_t)PAGE_CELLS);
    *grid = (struct grid){.range = range, .page_count = (cell_count - 1) / PAGE_CELLS + 1};
    while (grid_offset_of(grid, range.end_ns) >> grid->shift >= cell_count)
        grid->shift++;
}

void grid_free(struct grid *grid)
{
    for (size_t i = 0; i < grid->lanes.count; i++) {
        for (size_t page = 0; page < grid->page_count; page++)
            free(grid->lanes.items[i].pages[page]);
        free(grid->lanes.items[i].pages);
    }
    VECTOR_FREE(&grid->lanes);
}

uint32_t grid_add_lane(struct grid *grid)
{
    struct grid_lane lane = {calloc(grid->page_count, sizeof *lane.pages)};
    if (!lane.pages || !VECTOR_PUSH(&grid->lanes, lane)) {
        free(lane.pages);
        return 0;
    }
    grid->size_bytes += grid->page_count * sizeof *lane.pages;
    return (uint32_t)grid->lanes.count;
}

struct grid_cell *grid_add_page(struct grid *grid, struct grid_lane *lane, size_t page)
{
    grid->size_bytes += PAGE_BYTES;
    return lane->pages[page] = calloc(1, PAGE_BYTES);
}

/* Two pages become one, in the memory of either. */
static struct grid_cell *join_pages(struct grid_cell *first, struct grid_cell *second)
{
    if (!first && !second)
        return NULL;
    struct grid_cell joined[PAGE_CELLS] = {0};
    for (size_t i = 0; i < 2 * (size_t)PAGE_CELLS; i++) {
        const struct grid_cell *half = i < PAGE_CELLS ? first : second;
        if (half)
            grid_cell_add(&joined[i / 2], half[i % PAGE_CELLS]);
    }
    if (first)
        free(second);
    return memcpy(first ? first : second, joined, PAGE_BYTES);
}

/* The second half of each lane is left empty. */
static void widen_cells(struct grid *grid, size_t kept_page_count)
{
    grid->size_bytes = 0;
    for (size_t i = 0; i < grid->lanes.count; i++) {
        struct grid_cell **pages = grid->lanes.items[i].pages;
        for (size_t page = 0; page < grid->page_count; page++) {
            pages[page] = join_pages(2 * page < grid->page_count ? pages[2 * page] : NULL,
                                     2 * page + 1 < grid->page_count ? pages[2 * page + 1] : NULL);
            grid->size_bytes += pages[page] ? PAGE_BYTES : 0;
        }
        struct grid_cell **smaller = realloc(pages, kept_page_count * sizeof *pages);
        grid->lanes.items[i].pages = smaller ? smaller : pages;
        grid->size_bytes += kept_page_count * sizeof *pages;
    }
    grid->page_count = kept_page_count;
    grid->shift++;
}

void grid_reach(struct grid *grid, int64_t end_ns)
{
    grid->range.end_ns = MAX(grid->range.end_ns, end_ns);
    while (grid_offset_of(grid, end_ns) >> grid->shift >= grid->page_count * PAGE_CELLS)
        widen_cells(grid, grid->page_count);
}

void grid_fit_budget(struct grid *grid)
{
    while (grid->size_bytes > BUDGET_BYTES && grid->page_count > 1)
        widen_cells(grid, (grid->page_count + 1) / 2);
}

void raster_spread(const struct raster *raster, struct pixel *pixels, int64_t begin_ns,
                   uint64_t duration_ns, double amount, uint32_t name)
{
    double offset_ns = begin_ns >= raster->view.begin_ns
                           ? (double)((uint64_t)begin_ns - (uint64_t)raster->view.begin_ns)
                           : -(double)((uint64_t)raster->view.begin_ns - (uint64_t)begin_ns);
    double first = offset_ns / raster->pixel_ns,
           last = (offset_ns + (double)duration_ns) / raster->pixel_ns,
           width = (double)raster->width;
    if (first >= width || last < 0)
        return;
    size_t x = (size_t)MAX(first, 0.0);
    if (first >= 0 && last <= (double)x + 1) {
        pixel_add(&pixels[x], amount, name);
        return;
    }
    for (; (double)x < MIN(last, width); x++)
        pixel_add(&pixels[x],
                  amount * (MIN(last, (double)x + 1) - MAX(first, (double)x)) / (last - first),
                  name);
}

static int64_t start_of_cell(const struct grid *grid, size_t cell)
{
    return (int64_t)MIN((int128_t)grid->range.begin_ns + ((int128_t)cell << grid->shift),
                        (int128_t)INT64_MAX);
}

double grid_draw(const struct grid *grid, uint32_t lane_number, bool of_events,
                 const struct raster *raster, struct pixel *pixels)
{
    struct time_range view = raster->view;
    if (!lane_number || view.end_ns < grid->range.begin_ns || view.begin_ns > grid->range.end_ns)
        return 0;
    const struct grid_lane *lane = &grid->lanes.items[lane_number - 1];
    size_t cell = cell_at(grid, view.begin_ns), last_cell = cell_at(grid, view.end_ns);
    /* With many cells a pixel, a run of them is summed before any time is worked out. */
    size_t run = MAX((last_cell - cell) / (4 * raster->width), 1);
    double sum = 0;
    for (size_t end; cell <= last_cell; cell = end) {
        const struct grid_cell *page = lane->pages[cell / PAGE_CELLS];
        end = MIN(MIN((cell / PAGE_CELLS + 1) * PAGE_CELLS, last_cell + 1),
                  page ? cell + run : SIZE_MAX);
        struct pixel all = {0};
        for (size_t i = cell; page && i < end; i++)
            pixel_add(&all, page[i % PAGE_CELLS].amount, page[i % PAGE_CELLS].name);
        sum += all.amount;
        if (!all.name || !pixels)
            continue;
        int64_t begin_ns = start_of_cell(grid, cell), end_ns = start_of_cell(grid, end);
        if (!of_events) {
            raster_spread(raster, pixels, begin_ns, (uint64_t)end_ns - (uint64_t)begin_ns,
                          all.amount, all.name);
            continue;
        }
        size_t first = pixel_at(view, raster->width, begin_ns);
        for (size_t x = first; x <= pixel_at(view, raster->width, MAX(end_ns - 1, begin_ns)); x++)
            pixel_add(&pixels[x], x == first ? all.amount : 0, all.name);
    }
    return sum;
}
