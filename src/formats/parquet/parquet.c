/*
 * Printers take events apart into columns. The runs of their pages are joined here, in order, into
 * row groups, which are queued. Any thread then encodes a group, and writes it in its table's turn.
 */
#include "formats/parquet/parquet.h"

#include <sys/stat.h>

#include "base/directory.h"
#include "base/own_files.h"
#include "base/threads.h"
#include "formats/parquet/file.h"
#include "formats/parquet/pages.h"

enum {
    ROWS_A_GROUP = 64 << 10,
    BYTES_A_GROUP = 16 << 20,
    MOST_WAITING_BYTES = 48 << 20, /* in all groups that are still being filled */
    MOST_SPARE_GROUPS = 4,
    LONGEST_FILE_STEM = 100,
};

struct group {
    struct table_output *output;
    struct column *columns;
    size_t row_count;
    size_t size_bytes;
    size_t turn;
    bool is_full;
    struct group *next;
};

struct table_output {
    const struct event_table *table;
    struct table_file file;
    struct group *filling; /* or NULL */
    size_t queued_count;
    size_t written_count; /* under the mutex */
};

struct parquet {
    struct exporter exporter;
    const struct export_request *request;
    struct tables tables;
    struct arena arena;
    struct table file_stems;
    struct table_output *by_number[FIXED_TABLES + MOST_TABLES];
    VECTOR(struct table_output *) outputs; /* in order of appearance */
    size_t waiting_bytes;
    bool has_full_group;
    struct chunk_encoder encoders[MOST_THREADS];

    pthread_mutex_t mutex; /* guards all below */
    pthread_cond_t turn_passed;
    struct group *oldest, *newest;
    /* Written groups, newest first. Fresh memory would cost as much as filling it does. */
    struct group *spares[MOST_SPARE_GROUPS];
    bool failed;
    struct spur_error error;
};

static void free_group(struct group *group)
{
    if (group)
        columns_free(group->columns, group->output->table->schema.column_count);
    free(group);
}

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
        return path_join(&parquet->arena, directory, fixed_names[table->number]);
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
    return arena_printf(&parquet->arena, "%s/" TABLES_OF_EVENTS "/%s%s%.0zu.parquet", directory,
                        stem, number > 1 ? "-" : "", number > 1 ? number : 0);
}

/* NULL without memory. */
static struct table_output *find_output(struct parquet *parquet, const struct event_table *table)
{
    struct table_output *output = parquet->by_number[table->number];
    if (output)
        return output;
    const char *path = choose_path(parquet, table);
    if (!path || !(output = ARENA_NEW(&parquet->arena, struct table_output)))
        return NULL;
    output->table = table;
    output->file = (struct table_file){&table->schema, path, .output_name = parquet->request->name};
    return VECTOR_PUSH(&parquet->outputs, output) ? parquet->by_number[table->number] = output
                                                  : NULL;
}

static struct group *start_group(struct parquet *parquet, struct table_output *output)
{
    struct group *group = NULL;
    lock_eagerly(&parquet->mutex);
    for (size_t i = 0; i < MOST_SPARE_GROUPS && !group; i++)
        if (parquet->spares[i] && parquet->spares[i]->output == output) {
            group = parquet->spares[i];
            parquet->spares[i] = NULL;
        }
    pthread_mutex_unlock(&parquet->mutex);
    struct column *columns =
        group ? group->columns : calloc(output->table->schema.column_count, sizeof *columns);
    if (!columns || (!group && !(group = malloc(sizeof *group)))) {
        free(columns);
        return NULL;
    }
    *group = (struct group){output, .columns = columns};
    return output->filling = group;
}

static void keep_spare(struct parquet *parquet, struct group *group)
{
    lock_eagerly(&parquet->mutex);
    for (size_t i = 0; i < MOST_SPARE_GROUPS && group; i++) {
        struct group *older = parquet->spares[i];
        parquet->spares[i] = group;
        group = older;
    }
    pthread_mutex_unlock(&parquet->mutex);
    free_group(group);
}

static void queue_group(struct parquet *parquet, struct table_output *output)
{
    struct group *group = output->filling;
    output->filling = NULL;
    group->turn = output->queued_count++;
    parquet->waiting_bytes -= group->size_bytes;
    lock_eagerly(&parquet->mutex);
    *(parquet->oldest ? &parquet->newest->next : &parquet->oldest) = group;
    parquet->newest = group;
    pthread_mutex_unlock(&parquet->mutex);
}

/* When too much waits, the groups of at least average size go, which is never none. */
static void pass_checkpoint(struct parquet *parquet)
{
    size_t least_bytes = parquet->waiting_bytes > MOST_WAITING_BYTES
                             ? parquet->waiting_bytes / parquet->outputs.count
                             : SIZE_MAX;
    if (!parquet->has_full_group && least_bytes == SIZE_MAX)
        return;
    parquet->has_full_group = false;
    for (size_t i = 0; i < parquet->outputs.count; i++) {
        const struct group *group = parquet->outputs.items[i]->filling;
        if (group && (group->is_full || group->size_bytes >= least_bytes))
            queue_group(parquet, parquet->outputs.items[i]);
    }
}

/* Returns the end of the run, or NULL without memory. */
static const char *take_run(struct parquet *parquet, struct run_head head, const char *at)
{
    struct table_output *output = find_output(parquet, head.table);
    struct group *group = !output           ? NULL
                          : output->filling ? output->filling
                                            : start_group(parquet, output);
    if (!group)
        return NULL;
    size_t added_bytes = 0;
    for (uint32_t i = 0; i < head.table->schema.column_count; i++)
        for (enum column_part part = 0; part < PARTS; part++) {
            size_t size;
            memcpy(&size, at, sizeof size);
            if (size)
                part_add(&group->columns[i].parts[part], at + sizeof size, size);
            at += sizeof size + size;
            added_bytes += size;
        }
    group->row_count += head.row_count;
    group->size_bytes += added_bytes;
    parquet->waiting_bytes += added_bytes;
    group->is_full = group->row_count >= ROWS_A_GROUP || group->size_bytes >= BYTES_A_GROUP;
    parquet->has_full_group |= group->is_full;
    return at;
}

static bool is_sound(struct parquet *parquet, struct spur_error *error)
{
    lock_eagerly(&parquet->mutex);
    bool failed = parquet->failed;
    if (failed)
        *error = parquet->error;
    pthread_mutex_unlock(&parquet->mutex);
    return !failed;
}

static bool collect(struct exporter *exporter, const struct slice *slice, const struct buffer *page,
                    struct buffer *out, struct spur_error *error)
{
    (void)slice, (void)out;
    struct parquet *parquet = (struct parquet *)exporter;
    for (const char *at = page->data; page->size && at < page->data + page->size;) {
        struct run_head head;
        memcpy(&head, at, sizeof head);
        at += sizeof head;
        if (head.kind == RUN_NO_TABLE)
            return tables_fail(&parquet->tables, error);
        if (head.kind == RUN_MISFIT)
            return fail(error, SPUR_EUNSUPPORTED,
                        "%s: a value does not fit the column made for it; did the input change?",
                        parquet->request->name);
        if (head.kind == RUN_CHECKPOINT)
            pass_checkpoint(parquet);
        else if (!(at = take_run(parquet, head, at)))
            return fail_memory(error);
    }
    return is_sound(parquet, error);
}

/* Leaves the columns empty. False without memory. */
static bool encode_group(struct chunk_encoder *encoder, struct group *group, struct chunk *chunks)
{
    const struct schema *schema = &group->output->table->schema;
    table_complete_rows(group->output->table, group->columns, group->row_count);
    encoder->pages.size = 0;
    for (uint32_t i = 0; i < schema->column_count; i++) {
        struct buffer *parts = group->columns[i].parts;
        if (parts[PART_VALUES].failed || parts[PART_LEVELS].failed || parts[PART_TEXT].failed ||
            !chunk_encode(encoder, schema->leaves[i], &group->columns[i], &chunks[i]))
            return false;
        parts[PART_VALUES].size = parts[PART_LEVELS].size = parts[PART_TEXT].size = 0;
    }
    return true;
}

static void write_group(struct parquet *parquet, struct group *group, struct chunk_encoder *encoder)
{
    struct table_output *output = group->output;
    struct spur_error error;
    struct chunk *chunks = calloc(output->table->schema.column_count, sizeof *chunks);
    bool sound = (chunks && encode_group(encoder, group, chunks)) || fail_memory(&error);
    lock_eagerly(&parquet->mutex);
    while (output->written_count != group->turn)
        pthread_cond_wait(&parquet->turn_passed, &parquet->mutex);
    pthread_mutex_unlock(&parquet->mutex);
    sound = sound &&
            table_file_add_group(&output->file, &encoder->pages, chunks, group->row_count, &error);
    lock_eagerly(&parquet->mutex);
    output->written_count++;
    if (!sound && !parquet->failed)
        parquet->error = error;
    parquet->failed |= !sound;
    pthread_cond_broadcast(&parquet->turn_passed);
    pthread_mutex_unlock(&parquet->mutex);
    free(chunks);
    if (sound && group->is_full)
        keep_spare(parquet, group);
    else
        free_group(group);
}

static struct group *take_group(struct parquet *parquet)
{
    lock_eagerly(&parquet->mutex);
    struct group *group = parquet->oldest;
    if (group)
        parquet->oldest = group->next;
    pthread_mutex_unlock(&parquet->mutex);
    return group;
}

static void catch_up(struct exporter *exporter, unsigned worker)
{
    struct parquet *parquet = (struct parquet *)exporter;
    for (struct group *group; (group = take_group(parquet));)
        write_group(parquet, group, &parquet->encoders[worker]);
}

static void write_last_groups(void *exporter, unsigned worker)
{
    catch_up(exporter, worker);
}

static void turn_to_spans(struct exporter *exporter)
{
    ((struct parquet *)exporter)->tables.has_turned_to_spans = true;
}

/* False without memory. */
static bool list_threads(struct parquet *parquet)
{
    struct table_output *output = parquet->by_number[THREAD_TABLE];
    met_threads *threads = &parquet->tables.threads;
    met_threads_sort(threads);
    for (size_t i = 0; i < threads->count; i++) {
        struct group *group = output->filling ? output->filling : start_group(parquet, output);
        if (!group)
            return false;
        shred_thread(&(struct shredder){.columns = group->columns}, output->table,
                     &threads->items[i]);
        if (++group->row_count == ROWS_A_GROUP)
            queue_group(parquet, output);
    }
    return !parquet->tables.schemas.failed;
}

/* Readers refuse a pattern that matches no file. False without memory. */
static bool ensure_event_table(struct parquet *parquet)
{
    if (parquet->outputs.count > FIXED_TABLES)
        return true;
    const struct event_table *table = tables_add_empty(&parquet->tables);
    return table && find_output(parquet, table);
}

static bool finish(struct exporter *exporter, struct buffer *out, struct spur_error *error)
{
    (void)out;
    struct parquet *parquet = (struct parquet *)exporter;
    const struct export_request *request = parquet->request;
    if (!list_threads(parquet) || !ensure_event_table(parquet))
        return fail_memory(error);
    for (size_t i = 0; i < parquet->outputs.count; i++)
        if (parquet->outputs.items[i]->filling)
            queue_group(parquet, parquet->outputs.items[i]);
    threads_run(request->threads, write_last_groups, parquet);
    bool sound = is_sound(parquet, error);
    for (size_t i = 0; i < parquet->outputs.count && sound; i++)
        sound = table_file_finish(&parquet->outputs.items[i]->file, error);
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
    const char *path = path_join(&parquet->arena, parquet->request->directory, TABLES_OF_EVENTS);
    for (size_t i = 0; i < FIXED_TABLES; i++)
        if (!path || !find_output(parquet, parquet->tables.list.items[i]))
            return fail_memory(error);
    return (mkdir(path, 0777) == 0 || fail_errno(error, "%s", parquet->request->name)) &&
           tables_end_survey(&parquet->tables, error);
}

static struct printer *open_printer(struct exporter *exporter)
{
    return pages_open_printer(&((struct parquet *)exporter)->tables);
}

static void close_parquet(struct exporter *exporter)
{
    struct parquet *parquet = (struct parquet *)exporter;
    for (struct group *group; (group = take_group(parquet));)
        free_group(group);
    for (size_t i = 0; i < MOST_SPARE_GROUPS; i++)
        free_group(parquet->spares[i]);
    for (size_t i = 0; i < parquet->outputs.count; i++) {
        free_group(parquet->outputs.items[i]->filling);
        buffer_free(&parquet->outputs.items[i]->file.groups);
    }
    for (size_t i = 0; i < MOST_THREADS; i++)
        chunk_encoder_free(&parquet->encoders[i]);
    VECTOR_FREE(&parquet->outputs);
    table_free(&parquet->file_stems);
    tables_free(&parquet->tables);
    arena_free(&parquet->arena);
    free(parquet);
}

static struct exporter *open_parquet(const struct export_request *request)
{
    struct parquet *parquet = calloc(1, sizeof *parquet);
    if (!parquet)
        return NULL;
    parquet->exporter = (struct exporter){tables_need_survey(request) ? survey : NULL,
                                          start,
                                          open_printer,
                                          collect,
                                          catch_up,
                                          turn_to_spans,
                                          finish,
                                          close_parquet};
    parquet->request = request;
    parquet->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    parquet->turn_passed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    if (tables_init(&parquet->tables, request))
        return &parquet->exporter;
    close_parquet(&parquet->exporter);
    return NULL;
}

const struct export_format parquet_export = {
    .is_directory = true, .shows_threads = true, .keeps_records = true, .open = open_parquet};
