/* Opening and closing a public reader. */
#include "api/reader.h"
#include "api/sized.h"
#include "base/threads.h"
#include "formats/formats.h"
#include "query/exporting.h"

void reader_deliver(const struct spur_reader *reader, const struct notice *notice,
                    struct spur_error *first)
{
    if (notice->shown.kind == SPUR_NOTICE_ERROR && !first->code)
        error_set(first, notice->code, "%s", notice->shown.message);
    if (reader->options.on_notice)
        reader->options.on_notice(&notice->shown, reader->options.user);
}

void reader_deliver_all(struct spur_reader *reader, struct notices *notices)
{
    for (size_t i = 0; i < notices->list.count && stopping_allows_more(NULL); i++)
        reader_deliver(reader, &notices->list.items[i], &reader->opening_fault);
    notices_free(notices);
}

static bool fail_as_opening(const struct spur_reader *reader, struct spur_error *error)
{
    return fail(error, reader->opening_fault.code, "%s", reader->opening_fault.message);
}

static bool open_inputs(struct spur_reader *reader, const char *const *paths, size_t path_count,
                        struct spur_error *error)
{
    const struct spur_reader_options *options = &reader->options;
    const char *name = options->format;
    const struct format *format = name ? format_named(strcmp(name, "ctf") ? name : "ctf1") : NULL;
    if (!paths || path_count == 0)
        return fail(error, SPUR_EUSAGE, "no path was given");
    if (name && (!format || !(format_uses(format) & FORMAT_READ)))
        return fail(error, SPUR_EUSAGE, "\"%s\" is no format that can be read", name);
    struct input_request request = {.paths = paths,
                                    .path_count = path_count,
                                    .shifts_ns = options->shifts_ns,
                                    .metadata_path = options->metadata_path,
                                    .threads = reader->threads = threads_resolve(options->threads),
                                    .format = format,
                                    .key_path = options->key_path,
                                    .fixes_clocks = options->fix_clocks,
                                    .keeps_damaged = options->keep_damaged,
                                    .only_seeks = query_only_seeks(&reader->query),
                                    .avoids_cache = options->flags & SPUR_READER_NO_CACHE};
    struct notices notices = {0};
    bool opened = inputs_open(&reader->inputs, &request, &notices, error);
    if (opened)
        inputs_check_clocks(&reader->inputs, &notices);
    reader_deliver_all(reader, &notices);
    return opened && stopping_allows_more(error) &&
           (reader->inputs.traces.count || fail_as_opening(reader, error));
}

bool reader_check_names(struct spur_reader *reader)
{
    struct notices notices = {0};
    bool sound = reader->has_checked_names ||
                 query_check_names(&reader->query, &reader->selection, &notices);
    reader->has_checked_names = true;
    reader_deliver_all(reader, &notices);
    return sound;
}

bool reader_select(struct spur_reader *reader, const char *const *paths, size_t path_count,
                   struct spur_error *error)
{
    if (!open_inputs(reader, paths, path_count, error))
        return false;
    struct notices notices = {0};
    struct query_run run = {&reader->selection, reader->threads, .notices = &notices};
    bool finds_owners =
        reader->options.flags & SPUR_READER_OWNERS && inputs_have_scheduler(&reader->inputs);
    reader->query.span_rules.tells_threads |= finds_owners;
    reader->own_class_count = reader->inputs.class_index_count;
    reader->selection = selection_of_all(&reader->inputs);
    reader->selection.watch = &reader->watch;
    bool selected = query_select(&reader->query, run, QUERY_WHOLE, error);
    reader_deliver_all(reader, &notices);
    reader->range = reader->selection.range;
    return selected &&
           (!finds_owners || export_find_processes(&reader->selection, reader->threads, error)) &&
           (inputs_have_late_classes(&reader->inputs) || reader_check_names(reader) ||
            fail_memory(error)) &&
           (!reader->query.is_strict || !reader->opening_fault.code ||
            fail_as_opening(reader, error));
}

struct spur_reader *reader_new(const struct spur_reader_options *options, struct spur_error *error)
{
    struct spur_reader *reader = calloc(1, sizeof *reader);
    if (reader ? sized_take(&reader->options, sizeof reader->options, options,
                            "spur_reader_options", error) &&
                     reader_fill_query(reader, error)
               : fail_memory(error))
        return reader;
    spur_reader_close(reader);
    return NULL;
}

struct spur_reader *spur_reader_open(const char *const *paths, size_t path_count,
                                     const struct spur_reader_options *options,
                                     struct spur_error *error)
{
    struct spur_reader *reader = reader_new(options, error);
    if (!reader)
        return NULL;
    struct stopping stopping = reader_stopping(reader);
    stopping_begin(&stopping);
    bool opened = reader_select(reader, paths, path_count, error) &&
                  ((reader->frames = ARENA_ARRAY(&reader->inputs.arena, struct frame *,
                                                 reader->inputs.class_index_count)) ||
                   fail_memory(error));
    /* From here on it stops between slices, and so can go on. */
    reader->selection.watch = NULL;
    if (stopping_end(&stopping, error) && opened &&
        spur_reader_seek(reader, SPUR_NO_TIME, error) == 0)
        return reader;
    spur_reader_close(reader);
    return NULL;
}

void spur_reader_close(struct spur_reader *reader)
{
    if (!reader)
        return;
    prefetch_close(reader->prefetch);
    decoding_free(&reader->decoding);
    arena_free(&reader->own_frames);
    selection_free(&reader->selection);
    inputs_close(&reader->inputs);
    query_free(&reader->query);
    arena_free(&reader->arena);
    free(reader);
}
