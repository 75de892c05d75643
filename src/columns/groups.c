#include "columns/groups.h"

#include "base/threads.h"
#include "columns/pages.h"

enum {
    ROWS_A_GROUP = 64 << 10,
    BYTES_A_GROUP = 16 << 20,
    MOST_WAITING_BYTES = 48 << 20, /* in all groups that are still being filled */
};

static void free_group(struct group *group)
{
    if (group)
        columns_free(group->columns, group->output->table->schema.column_count);
    free(group);
}

struct table_output *grouping_find_output(struct grouping *grouping,
                                          const struct event_table *table)
{
    while (grouping->by_number.count <= table->number)
        if (!VECTOR_PUSH(&grouping->by_number, NULL))
            return NULL;
    struct table_output *output = grouping->by_number.items[table->number];
    if (output || !(output = ARENA_NEW(&grouping->arena, struct table_output)))
        return output;
    output->table = table;
    return grouping->sink->meet(grouping, output) && VECTOR_PUSH(&grouping->outputs, output)
               ? grouping->by_number.items[table->number] = output
               : NULL;
}

/* The one that is being filled. NULL without memory. */
static struct group *find_group(struct grouping *grouping, const struct event_table *table)
{
    struct table_output *output = grouping_find_output(grouping, table);
    if (!output || output->filling)
        return output ? output->filling : NULL;
    struct group *group = NULL;
    lock_eagerly(&grouping->mutex);
    for (size_t i = 0; i < MOST_SPARE_GROUPS && !group; i++)
        if (grouping->spares[i] && grouping->spares[i]->output == output) {
            group = grouping->spares[i];
            grouping->spares[i] = NULL;
        }
    pthread_mutex_unlock(&grouping->mutex);
    struct column *columns =
        group ? group->columns : calloc(table->schema.column_count, sizeof *columns);
    if (!columns || (!group && !(group = malloc(sizeof *group)))) {
        free(columns);
        return NULL;
    }
    *group = (struct group){output, .columns = columns};
    return output->filling = group;
}

static void keep_spare(struct grouping *grouping, struct group *group)
{
    for (uint32_t i = 0; i < group->output->table->schema.column_count; i++)
        column_clear(&group->columns[i]);
    lock_eagerly(&grouping->mutex);
    for (size_t i = 0; i < MOST_SPARE_GROUPS && group; i++) {
        struct group *older = grouping->spares[i];
        grouping->spares[i] = group;
        group = older;
    }
    pthread_mutex_unlock(&grouping->mutex);
    free_group(group);
}

static void queue_group(struct grouping *grouping, struct table_output *output)
{
    struct group *group = output->filling;
    output->filling = NULL;
    group->turn = output->queued_count++;
    grouping->waiting_bytes -= group->size_bytes;
    lock_eagerly(&grouping->mutex);
    *(grouping->oldest ? &grouping->newest->next : &grouping->oldest) = group;
    grouping->newest = group;
    pthread_mutex_unlock(&grouping->mutex);
}

/* When too much waits, the groups of at least average size go, which is never none. */
static void pass_checkpoint(struct grouping *grouping)
{
    size_t least_bytes = grouping->waiting_bytes > MOST_WAITING_BYTES
                             ? grouping->waiting_bytes / grouping->outputs.count
                             : SIZE_MAX;
    if (!grouping->has_full_group && least_bytes == SIZE_MAX)
        return;
    grouping->has_full_group = false;
    for (size_t i = 0; i < grouping->outputs.count; i++) {
        const struct group *group = grouping->outputs.items[i]->filling;
        if (group && (group->is_full || group->size_bytes >= least_bytes))
            queue_group(grouping, grouping->outputs.items[i]);
    }
}

/* Returns the end of the rows, or NULL without memory. */
static const char *take_rows(struct grouping *grouping, struct rows_head head, const char *at)
{
    const struct event_table *table = head.table;
    struct group *group = find_group(grouping, table);
    if (!group)
        return NULL;
    /* The flags of nulls are left out, since their number depends on where pages end. */
    size_t size_bytes = 0;
    for (const struct heading *heading = table->headings;
         heading < table->headings + table->heading_count; heading++)
        for (uint32_t i = heading->node->column; i < heading->node->end_column; i++) {
            const struct column *column = &group->columns[i];
            at = column_unpack(&group->columns[i], at);
            size_bytes += column->count + column_part_size(column, PART_VALUES) +
                          column_part_size(column, PART_TEXT);
        }
    group->row_count += head.row_count;
    grouping->waiting_bytes += size_bytes - group->size_bytes;
    group->size_bytes = size_bytes;
    group->is_full = group->row_count >= ROWS_A_GROUP || group->size_bytes >= BYTES_A_GROUP;
    grouping->has_full_group |= group->is_full;
    return at;
}

static bool is_sound(struct grouping *grouping, struct spur_error *error)
{
    lock_eagerly(&grouping->mutex);
    bool failed = grouping->failed;
    if (failed)
        *error = grouping->error;
    pthread_mutex_unlock(&grouping->mutex);
    return !failed;
}

static bool collect(struct exporter *exporter, const struct slice *slice, const struct buffer *page,
                    struct buffer *out, struct spur_error *error)
{
    (void)slice, (void)out;
    struct grouping *grouping = (struct grouping *)exporter;
    for (const char *at = page->data; page->size && at < page->data + page->size;) {
        struct rows_head head;
        memcpy(&head, at, sizeof head);
        at += sizeof head;
        if (head.outcome == ROWS_NO_TABLE)
            return tables_fail(grouping->listing.tables, error);
        if (head.outcome == ROWS_MISFIT)
            return fail(error, SPUR_EUNSUPPORTED,
                        "%s: a value does not fit the column made for it; did the input change?",
                        grouping->listing.tables->name);
        if (!head.table)
            pass_checkpoint(grouping);
        else if (!(at = take_rows(grouping, head, at)))
            return fail_memory(error);
    }
    return is_sound(grouping, error);
}

static void deliver(struct grouping *grouping, struct group *group, unsigned worker)
{
    struct table_output *output = group->output;
    struct spur_error error;
    bool sound = true;
    for (uint32_t i = 0; i < output->table->schema.column_count; i++)
        sound &= column_settle(&group->columns[i]);
    sound = (sound && grouping->sink->encode(grouping, group, worker)) || fail_memory(&error);

    lock_eagerly(&grouping->mutex);
    while (output->delivered_count != group->turn)
        pthread_cond_wait(&grouping->turn_passed, &grouping->mutex);
    bool is_wanted = !grouping->failed;
    pthread_mutex_unlock(&grouping->mutex);
    sound = sound && is_wanted && grouping->sink->deliver(grouping, group, worker, &error);

    lock_eagerly(&grouping->mutex);
    output->delivered_count++;
    if (!sound && !grouping->failed)
        grouping->error = error;
    grouping->failed |= !sound;
    pthread_cond_broadcast(&grouping->turn_passed);
    pthread_mutex_unlock(&grouping->mutex);
    if (sound && group->is_full)
        keep_spare(grouping, group);
    else
        free_group(group);
}

static struct group *take_group(struct grouping *grouping)
{
    lock_eagerly(&grouping->mutex);
    struct group *group = grouping->oldest;
    if (group)
        grouping->oldest = group->next;
    pthread_mutex_unlock(&grouping->mutex);
    return group;
}

static void deliver_queued(void *grouping, unsigned worker)
{
    for (struct group *group; (group = take_group(grouping));)
        deliver(grouping, group, worker);
}

static void catch_up(struct exporter *exporter, unsigned worker)
{
    deliver_queued(exporter, worker);
}

static struct printer *open_printer(struct exporter *exporter)
{
    return pages_open_printer(&((struct grouping *)exporter)->listing);
}

void grouping_init(struct grouping *grouping, struct listing listing, const struct group_sink *sink)
{
    *grouping =
        (struct grouping){{.open_printer = open_printer, .collect = collect, .catch_up = catch_up},
                          listing,
                          sink,
                          .mutex = PTHREAD_MUTEX_INITIALIZER,
                          .turn_passed = PTHREAD_COND_INITIALIZER};
}

static bool list_threads(struct grouping *grouping, const struct thread_times *times,
                         size_t time_count)
{
    const struct event_table *table = grouping->listing.tables->list.items[THREAD_TABLE];
    met_threads *threads = &grouping->listing.threads;
    met_threads_sort(threads);
    for (size_t i = 0; i < threads->count; i++) {
        struct group *group = find_group(grouping, table);
        uint32_t index = threads->items[i].track->index;
        if (!group)
            return false;
        list_thread(&(struct filling){.columns = group->columns}, table, &threads->items[i],
                    index < time_count ? &times[index] : NULL);
        if (++group->row_count == ROWS_A_GROUP)
            queue_group(grouping, group->output);
    }
    return !grouping->listing.failed;
}

bool grouping_finish(struct grouping *grouping, const struct thread_times *times, size_t time_count,
                     unsigned threads, struct spur_error *error)
{
    if (!list_threads(grouping, times, time_count))
        return fail_memory(error);
    for (size_t i = 0; i < grouping->outputs.count; i++)
        if (grouping->outputs.items[i]->filling)
            queue_group(grouping, grouping->outputs.items[i]);
    threads_run(threads, deliver_queued, grouping);
    return is_sound(grouping, error);
}

void grouping_free(struct grouping *grouping)
{
    for (struct group *group; (group = take_group(grouping));)
        free_group(group);
    for (size_t i = 0; i < MOST_SPARE_GROUPS; i++)
        free_group(grouping->spares[i]);
    for (size_t i = 0; i < grouping->outputs.count; i++)
        free_group(grouping->outputs.items[i]->filling);
    VECTOR_FREE(&grouping->outputs);
    VECTOR_FREE(&grouping->by_number);
    VECTOR_FREE(&grouping->listing.threads);
    arena_free(&grouping->arena);
}
