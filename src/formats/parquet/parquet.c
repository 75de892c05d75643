/* A directory of Parquet files, one for each table. A group of rows becomes a row group. */
#include "formats/parquet/parquet.h"

#include <sys/stat.h>

#include "base/directory.h"
#include "base/own_files.h"
#include "base/threads.h"
#include "columns/groups.h"
#include "formats/parquet/file.h"

enum {
    LONGEST_FILE_STEM = 100
};

struct parquet {
    struct grouping grouping;
    const struct export_request *request;
    struct tables tables;
    struct table file_stems;
    struct chunk_encoder encoders[MOST_THREADS];
    struct buffer chunks[MOST_THREADS];
};

static bool is_letter_or_digit(char character)
{
    return (character >= '0' && character <= '9') ||
           ((character | 0x20) >= 'a' && (character | 0x20) <= 'z');
}

/*
 * Only letters, digits and "_" stay. Hadoop hides a name that starts with "_", and some file
 * systems ignore case. NULL without memory.
 */
static const char *choose_path(struct parquet *parquet, const struct event_table *table)
{
    static const char *const fixed_names[] = {[LOSS_TABLE] = TABLE_OF_LOSSES,
                                              [SPAN_TABLE] = TABLE_OF_SPANS,
                                              [THREAD_TABLE] = TABLE_OF_THREADS};
    const char *directory = parquet->request->directory, *name = table->name;
    if (!name)
        return path_join(&parquet->grouping.arena, directory, fixed_names[table->number]);
    char stem[LONGEST_FILE_STEM + 1] = "event", key[LONGEST_FILE_STEM];
    size_t size = is_letter_or_digit(name[0]) ? 0 : strlen(stem);
    for (; *name && size < LONGEST_FILE_STEM; name++)
        stem[size++] = (char)(is_letter_or_digit(*name) ? *name : '_');
    stem[size] = '\0';
    for (size_t i = 0; i < size; i++)
        key[i] = (char)(stem[i] | 0x20);
    void **uses = table_slot(&parquet->file_stems, key, size);
    if (!uses)
        return NULL;
    size_t number = (uintptr_t)*uses + 1;
    *uses = (void *)number;
    /* With a precision of 0, the number 0 prints as nothing. */
    return arena_printf(&parquet->grouping.arena, "%s/" TABLES_OF_EVENTS "/%s%s%.0zu.parquet",
                        directory, stem, number > 1 ? "-" : "", number > 1 ? number : 0);
}

static bool meet(struct grouping *grouping, struct table_output *output)
{
    struct parquet *parquet = (struct parquet *)grouping;
    struct table_file file = {&output->table->schema, choose_path(parquet, output->table),
                              .output_name = parquet->request->name};
    return file.path && (output->own = arena_copy(&grouping->arena, &file, sizeof file));
}

static bool fill_timestamps(struct group *group)
{
    struct schema_node *const *nodes = group->output->table->built_ins;
    if (!nodes[BUILT_IN_TIMESTAMP])
        return true;
    const struct column *times = &group->columns[nodes[BUILT_IN_TIME]->column];
    struct column *stamps = &group->columns[nodes[BUILT_IN_TIMESTAMP]->column];
    const struct buffer *own = &times->parts[PART_VALUES], *nulls = &times->parts[PART_NULLS];
    buffer_append(&stamps->parts[PART_NULLS], nulls->data, nulls->size);
    if (!buffer_reserve(&stamps->parts[PART_VALUES], own->size))
        return false;
    const int64_t *times_ns = (const int64_t *)own->data;
    uint64_t *times_us = (uint64_t *)stamps->parts[PART_VALUES].data;
    for (size_t i = 0; i < own->size / sizeof *times_ns; i++)
        times_us[i] = LIKELY(times_ns[i] >= 0) ? (uint64_t)times_ns[i] / 1000
                                               : ~((uint64_t)~times_ns[i] / 1000);
    stamps->parts[PART_VALUES].size = own->size;
    stamps->count = times->count;
    stamps->is_uniform = times->is_uniform;
    return column_settle(stamps);
}

static bool encode(struct grouping *grouping, struct group *group, unsigned worker)
{
    struct parquet *parquet = (struct parquet *)grouping;
    const struct schema *schema = &group->output->table->schema;
    bool sound =
        fill_timestamps(group) &&
        buffer_reserve(&parquet->chunks[worker], schema->column_count * sizeof(struct chunk));
    parquet->encoders[worker].pages.size = 0;
    for (uint32_t i = 0; sound && i < schema->column_count; i++)
        sound = !node_is_leaf(schema->nodes[i]) ||
                chunk_encode(&parquet->encoders[worker], schema->nodes[i], group->columns,
                             group->row_count, (struct chunk *)parquet->chunks[worker].data + i);
    return sound;
}

static bool deliver(struct grouping *grouping, const struct group *group, unsigned worker,
                    struct spur_error *error)
{
    struct parquet *parquet = (struct parquet *)grouping;
    return table_file_add_group(group->output->own, &parquet->encoders[worker].pages,
                                (struct chunk *)parquet->chunks[worker].data, group->row_count,
                                error);
}

static void turn_to_spans(struct exporter *exporter)
{
    struct listing *listing = &((struct grouping *)exporter)->listing;
    listing->has_events = listing->has_losses = false;
    listing->has_spans = listing->has_threads = true;
    listing->tables->has_turned_to_spans = true;
}

/* Readers refuse a pattern that matches no file. False without memory. */
static bool ensure_event_table(struct parquet *parquet)
{
    if (parquet->grouping.outputs.count > UNION_TABLE)
        return true;
    const struct event_table *table = tables_add_empty(&parquet->tables);
    return table && grouping_find_output(&parquet->grouping, table);
}

static bool finish(struct exporter *exporter, struct buffer *out, struct spur_error *error)
{
    (void)out;
    struct parquet *parquet = (struct parquet *)exporter;
    struct grouping *grouping = &parquet->grouping;
    const struct export_request *request = parquet->request;
    bool sound = (ensure_event_table(parquet) || fail_memory(error)) &&
                 grouping_finish(grouping, NULL, 0, request->threads, error);
    for (size_t i = 0; i < grouping->outputs.count && sound; i++)
        sound = table_file_finish(grouping->outputs.items[i]->own, error);
    if (parquet->tables.schemas.has_json)
        notices_warn(request->warnings,
                     "%s: values that fit no Parquet type, such as integers of over 64 bits or a "
                     "field whose type varies, became JSON text",
                     request->name);
    if (parquet->tables.schemas.has_renamed)
        notices_warn(request->warnings,
                     "%s: fields were renamed whose names are empty, not UTF-8, or repeated "
                     "without regard to case",
                     request->name);
    return sound;
}

static bool survey(struct exporter *exporter, const struct slice *slice, struct spur_error *error)
{
    return tables_survey(&((struct parquet *)exporter)->tables, slice, error);
}

static bool start(struct exporter *exporter, struct buffer *out, struct spur_error *error)
{
    (void)out;
    struct parquet *parquet = (struct parquet *)exporter;
    const char *path =
        path_join(&parquet->grouping.arena, parquet->request->directory, TABLES_OF_EVENTS);
    for (size_t i = 0; i < UNION_TABLE; i++)
        if (!path || !grouping_find_output(&parquet->grouping, parquet->tables.list.items[i]))
            return fail_memory(error);
    return (mkdir(path, 0777) == 0 || fail_errno(error, "%s", parquet->request->name)) &&
           tables_settle(&parquet->tables, error);
}

static void close_parquet(struct exporter *exporter)
{
    struct parquet *parquet = (struct parquet *)exporter;
    for (size_t i = 0; i < parquet->grouping.outputs.count; i++)
        buffer_free(&((struct table_file *)parquet->grouping.outputs.items[i]->own)->groups);
    for (size_t i = 0; i < MOST_THREADS; i++) {
        chunk_encoder_free(&parquet->encoders[i]);
        buffer_free(&parquet->chunks[i]);
    }
    grouping_free(&parquet->grouping);
    table_free(&parquet->file_stems);
    tables_free(&parquet->tables);
    free(parquet);
}

static struct exporter *open_parquet(const struct export_request *request)
{
    static const struct group_sink sink = {meet, encode, deliver};
    struct parquet *parquet = calloc(1, sizeof *parquet);
    if (!parquet)
        return NULL;
    bool is_one_pass = !request->has_pass_for_spans;
    grouping_init(
        &parquet->grouping,
        (struct listing){&parquet->tables, true, is_one_pass, is_one_pass, .has_losses = true},
        &sink);
    struct exporter *exporter = &parquet->grouping.exporter;
    exporter->survey = tables_need_survey(request) ? survey : NULL;
    exporter->start = start;
    exporter->turn_to_spans = turn_to_spans;
    exporter->finish = finish;
    exporter->close = close_parquet;
    parquet->request = request;
    parquet->tables.name = request->name;
    parquet->tables.tracks = request->tracks;
    if (tables_init(&parquet->tables, request->class_index_count))
        return exporter;
    close_parquet(exporter);
    return NULL;
}

const struct export_format parquet_export = {
    .is_directory = true, .shows_threads = true, .keeps_records = true, .open = open_parquet};
