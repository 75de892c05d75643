#include "formats/parquet/pages.h"

#include "base/threads.h"

enum {
    EVENTS_A_CHECKPOINT = 1024,
    HEAVY_EVENT_BYTES = 16 << 10,
    MOST_KEPT_BYTES = 8 << 20,
};

/* The rows of a table since the latest run. */
struct draft {
    const struct event_table *table;
    struct column *columns;
    uint32_t row_count;
    size_t kept_bytes; /* room that its columns hold on to */
};

struct page_printer {
    struct printer printer;
    struct tables *tables;
    const struct event_table *losses;
    struct decoding decoding;
    struct arena own_arena;
    size_t kept_bytes; /* the sum of the drafts' */
    VECTOR(struct draft *) touched;
    struct draft drafts[MOST_TABLES + 1];
};

static void free_drafts(struct page_printer *printer)
{
    for (struct draft *draft = printer->drafts; draft <= printer->drafts + MOST_TABLES; draft++) {
        if (draft->columns)
            columns_free(draft->columns, draft->table->schema.column_count);
        *draft = (struct draft){0};
    }
    printer->kept_bytes = 0;
}

static ALWAYS_INLINE struct column *start_row(struct page_printer *printer,
                                              const struct event_table *table)
{
    struct draft *draft = &printer->drafts[table->number];
    if (UNLIKELY(draft->row_count++ == 0)) {
        draft->table = table;
        if (!draft->columns)
            draft->columns = calloc(table->schema.column_count, sizeof *draft->columns);
        if (!draft->columns || !VECTOR_PUSH(&printer->touched, draft))
            return NULL;
    }
    return draft->columns;
}

static bool put_mark(struct buffer *out, enum run_kind kind)
{
    buffer_append(out, &(struct run_head){.kind = kind}, sizeof(struct run_head));
    return !out->failed;
}

static void put_runs(struct page_printer *printer, struct buffer *out)
{
    for (size_t i = 0; i < printer->touched.count; i++) {
        struct draft *draft = printer->touched.items[i];
        struct run_head head = {RUN_ROWS, draft->row_count, draft->table};
        part_add(out, &head, sizeof head);
        size_t kept_bytes = 0;
        for (uint32_t j = 0; j < draft->table->schema.column_count; j++) {
            struct buffer *parts = draft->columns[j].parts;
            for (struct buffer *part = parts; part < parts + PARTS; part++) {
                part_add(out, &part->size, sizeof part->size);
                if (part->size)
                    part_add(out, part->data, part->size);
                out->failed |= part->failed;
                kept_bytes += part->capacity;
                part->size = 0;
            }
        }
        draft->row_count = 0;
        printer->kept_bytes += kept_bytes - draft->kept_bytes;
        draft->kept_bytes = kept_bytes;
    }
    printer->touched.count = 0;
}

static bool is_missing_data(const struct notice *notice)
{
    return notice && notice->shown.kind != SPUR_NOTICE_WARNING;
}

static bool put_loss(struct page_printer *printer, const struct notice *loss)
{
    struct shredder shredder = {.columns = start_row(printer, printer->losses)};
    if (shredder.columns)
        shred_loss(&shredder, printer->losses, loss);
    return shredder.columns != NULL;
}

static bool print_slice(struct printer *base, const struct slice *slice, struct buffer *out,
                        struct notices *faults)
{
    struct page_printer *printer = (struct page_printer *)base;
    struct spur_error error;
    arena_reset(&printer->own_arena);
    for (size_t i = 0; i < slice->count; i++) {
        const struct event *event = slice->events[i];
        const struct row_plan *plan =
            class_cache_get(&printer->tables->plans, event->class, &printer->own_arena);
        if (UNLIKELY(!plan || !plan->table))
            return put_mark(out, RUN_NO_TABLE);
        struct shredder shredder = {0};
        if (UNLIKELY(!decoding_run_whole(&printer->decoding, event, &error))) {
            struct notice fault = notice_of_line(&error, NULL);
            notices_add_error(faults, &error);
            if (!put_loss(printer, &fault))
                return false;
        } else if (UNLIKELY(!plan->table->schema.column_count)) {
            return put_mark(out, RUN_MISFIT);
        } else if ((shredder.columns = start_row(printer, plan->table))) {
            shred_event(&shredder, plan, event, printer->decoding.values);
        } else {
            return false;
        }
        if (UNLIKELY(shredder.has_misfit))
            return put_mark(out, RUN_MISFIT);
        if (UNLIKELY((slice->events_before + i + 1) % EVENTS_A_CHECKPOINT == 0 ||
                     shredder.weight >= HEAVY_EVENT_BYTES)) {
            put_runs(printer, out);
            put_mark(out, RUN_CHECKPOINT);
        }
    }
    if (is_missing_data(slice->notice) && !put_loss(printer, slice->notice))
        return false;
    put_runs(printer, out);
    if (is_missing_data(slice->notice))
        put_mark(out, RUN_CHECKPOINT);
    if (printer->kept_bytes > MOST_KEPT_BYTES)
        free_drafts(printer);
    return !out->failed;
}

static void close_printer(struct printer *base)
{
    struct page_printer *printer = (struct page_printer *)base;
    free_drafts(printer);
    VECTOR_FREE(&printer->touched);
    decoding_free(&printer->decoding);
    arena_free(&printer->own_arena);
    free(printer);
}

struct printer *pages_open_printer(struct tables *tables)
{
    struct page_printer *printer = calloc(1, sizeof *printer);
    if (!printer)
        return NULL;
    printer->printer = (struct printer){print_slice, close_printer};
    printer->tables = tables;
    lock_eagerly(&tables->plans.mutex);
    printer->losses = tables->list.items[0];
    pthread_mutex_unlock(&tables->plans.mutex);
    return &printer->printer;
}
