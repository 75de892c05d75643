#include "columns/pages.h"

#include "base/threads.h"
#include "columns/lists.h"

enum {
    EVENTS_A_CHECKPOINT = 4096
};

struct page_printer {
    struct printer printer;
    const struct event_table *losses;
    struct row_maker maker;
};

static bool put_mark(struct buffer *out, enum rows_outcome outcome)
{
    buffer_append(out, &(struct rows_head){.outcome = outcome}, sizeof(struct rows_head));
    return !out->failed && outcome != ROWS_NO_MEMORY;
}

static bool put_loss(struct page_printer *printer, const struct notice *loss, struct buffer *out)
{
    struct row_maker *maker = &printer->maker;
    if (!maker->listing->has_losses)
        return true;
    if (!rows_start(maker, printer->losses))
        return false;
    list_loss(&maker->filling, printer->losses, loss);
    rows_pack(maker, printer->losses, 1, out);
    for (size_t i = 0; i < maker->column_count; i++)
        column_clear(&maker->filling.columns[i]);
    return put_mark(out, ROWS_MADE);
}

/* Events that fail, or that are heavy and so get a checkpoint, are found by going one at a time. */
static enum rows_outcome put_events(struct page_printer *printer, const struct slice *slice,
                                    size_t first, size_t count, struct buffer *out,
                                    struct notices *faults)
{
    struct spur_error error;
    size_t start = out->size;
    enum rows_outcome outcome = rows_make(&printer->maker, slice->events + first, count,
                                          slice->events_before + first, out, &error);
    bool is_heavy = !outcome && printer->maker.filling.has_heavy;
    if (is_heavy && count == 1)
        return put_mark(out, ROWS_MADE) ? ROWS_MADE : ROWS_NO_MEMORY;
    if (!is_heavy && outcome != ROWS_UNDECODABLE)
        return outcome;
    out->size = start;
    if (count == 1) {
        struct notice fault = notice_of_line(&error, NULL);
        notices_add_error(faults, &error);
        return error.code != SPUR_ENOMEM && put_loss(printer, &fault, out) ? ROWS_MADE
                                                                           : ROWS_NO_MEMORY;
    }
    outcome = ROWS_MADE;
    for (size_t i = first; !outcome && i < first + count; i++)
        outcome = put_events(printer, slice, i, 1, out, faults);
    return outcome;
}

static bool print_slice(struct printer *base, const struct slice *slice, struct buffer *out,
                        struct notices *faults)
{
    struct page_printer *printer = (struct page_printer *)base;
    const struct listing *listing = printer->maker.listing;
    bool has_rows = listing->has_events || listing->has_spans || listing->has_threads;
    for (size_t first = 0, count; has_rows && first < slice->count; first += count) {
        size_t until = EVENTS_A_CHECKPOINT - (slice->events_before + first) % EVENTS_A_CHECKPOINT;
        count = MIN(slice->count - first, until);
        enum rows_outcome outcome = put_events(printer, slice, first, count, out, faults);
        if (outcome)
            return put_mark(out, outcome);
        if (count == until)
            put_mark(out, ROWS_MADE);
    }
    return (!slice->notice || !notice_is_gap(slice->notice) ||
            put_loss(printer, slice->notice, out)) &&
           !out->failed;
}

static void close_printer(struct printer *base)
{
    row_maker_close(&((struct page_printer *)base)->maker);
    free(base);
}

struct printer *pages_open_printer(struct listing *listing)
{
    struct page_printer *printer = calloc(1, sizeof *printer);
    if (!printer)
        return NULL;
    printer->printer = (struct printer){print_slice, close_printer};
    printer->maker.listing = listing;
    printer->maker.finder.table = listing->tables->tracks;
    lock_eagerly(&listing->tables->plans.mutex);
    printer->losses = listing->tables->list.items[LOSS_TABLE];
    pthread_mutex_unlock(&listing->tables->plans.mutex);
    return &printer->printer;
}
