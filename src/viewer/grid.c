#include "viewer/grid.h"

enum {
    BUDGET_BYTES = 160 << 20,
    PAGE_BYTES = PAGE_CELLS * sizeof(uint32_t),
};

void grid_init(struct grid *grid, struct time_range range, uint64_t cell_count)
{
    *grid = (struct grid){.range = range};
    while (grid_cell_at(grid, range.end_ns) >=
           MAX(MIN(cell_count, (uint64_t)MOST_CELLS), (uint64_t)PAGE_CELLS))
        grid->shift++;
    grid->page_count = grid_cell_at(grid, range.end_ns) / PAGE_CELLS + 1;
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

uint32_t grid_add_lane(struct grid *grid, bool counts)
{
    struct grid_lane lane = {counts, calloc(grid->page_count, sizeof *lane.pages)};
    if (!lane.pages || !VECTOR_PUSH(&grid->lanes, lane)) {
        free(lane.pages);
        return 0;
    }
    grid->size_bytes += grid->page_count * sizeof *lane.pages;
    return (uint32_t)grid->lanes.count;
}

uint32_t *grid_add_page(struct grid *grid, struct grid_lane *lane, size_t page)
{
    grid->size_bytes += PAGE_BYTES;
    return lane->pages[page] = calloc(1, PAGE_BYTES);
}

/* Two pages become one, in the memory of either. */
static uint32_t *join_pages(uint32_t *halves[2], bool counts)
{
    uint32_t joined[PAGE_CELLS] = {0};
    for (size_t i = 0; i < 2 * (size_t)PAGE_CELLS; i++) {
        uint32_t value = halves[i / PAGE_CELLS] ? halves[i / PAGE_CELLS][i % PAGE_CELLS] : 0,
                 *cell = &joined[i / 2];
        *cell = counts ? *cell + MIN(value, UINT32_MAX - *cell) : MAX(*cell, value);
    }
    uint32_t *kept = halves[0] ? halves[0] : halves[1];
    if (halves[0])
        free(halves[1]);
    return kept ? memcpy(kept, joined, PAGE_BYTES) : NULL;
}

void grid_fit_budget(struct grid *grid)
{
    while (grid->size_bytes > BUDGET_BYTES && grid->page_count > 1) {
        size_t page_count = MAX((grid->page_count + 1) / 2, 1);
        grid->size_bytes = 0;
        for (struct grid_lane *lane = grid->lanes.items;
             lane < grid->lanes.items + grid->lanes.count; lane++) {
            for (size_t page = 0; page < page_count; page++) {
                uint32_t *halves[] = {lane->pages[2 * page], 2 * page + 1 < grid->page_count
                                                                 ? lane->pages[2 * page + 1]
                                                                 : NULL};
                lane->pages[page] =
                    halves[0] || halves[1] ? join_pages(halves, lane->counts) : NULL;
                grid->size_bytes += sizeof *lane->pages + (lane->pages[page] ? PAGE_BYTES : 0);
            }
            uint32_t **smaller = realloc(lane->pages, page_count * sizeof *lane->pages);
            lane->pages = smaller ? smaller : lane->pages;
        }
        grid->page_count = page_count;
        grid->shift++;
    }
}

static int64_t start_of_cell(const struct grid *grid, size_t cell)
{
    return (int64_t)MIN((int128_t)grid->range.begin_ns + ((int128_t)cell << grid->shift),
                        (int128_t)INT64_MAX);
}

uint64_t grid_draw(const struct grid *grid, uint32_t lane_number, struct time_range view,
                   size_t width, uint64_t *pixels, uint8_t *lit)
{
    if (!lane_number || view.end_ns < grid->range.begin_ns || view.begin_ns > grid->range.end_ns)
        return 0;
    const struct grid_lane *lane = &grid->lanes.items[lane_number - 1];
    size_t last_cell = grid_cell_at(grid, view.end_ns);
    /* With many cells a pixel, a run of them is summed before any time is worked out. */
    size_t cell = grid_cell_at(grid, view.begin_ns), run = MAX((last_cell - cell) / (4 * width), 1);
    uint64_t sum = 0;
    for (size_t end; cell <= last_cell; cell = end) {
        const uint32_t *page = lane->pages[cell / PAGE_CELLS];
        end = MIN(MIN((cell / PAGE_CELLS + 1) * PAGE_CELLS, last_cell + 1),
                  page ? cell + run : SIZE_MAX);
        uint64_t value = 0;
        for (size_t i = cell; page && i < end; i++)
            value = lane->counts ? value + page[i % PAGE_CELLS] : MAX(value, page[i % PAGE_CELLS]);
        if (!value)
            continue;
        size_t first = pixel_at(view, width, start_of_cell(grid, cell)),
               last = pixel_at(view, width, start_of_cell(grid, end) - 1);
        sum += value;
        if (pixels && lane->counts)
            pixels[first] += value;
        for (size_t x = first; x <= last; x++) {
            if (lit)
                lit[x] = 1;
            if (pixels && !lane->counts)
                pixels[x] = value;
        }
    }
    return sum;
}
