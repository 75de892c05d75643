#include "columns/lists.h"

const struct column_spec loss_columns[] = {
    {"time", NODE_NANOSECONDS, true, 63}, {"end", NODE_NANOSECONDS, true, 63},
    {"loss", NODE_STRING, false, 0},      {"count", NODE_INTEGER, true, 64},
    {"trace", NODE_STRING, true, 0},      {"stream", NODE_STRING, true, 0},
    {"message", NODE_STRING, true, 0},    {0}};

#define THREAD_COLUMNS                                                      \
    {"trace", NODE_NAME, false, 0}, {"process", NODE_INTEGER, true, 63},    \
        {"thread", NODE_INTEGER, true, 63}, {"name", NODE_STRING, true, 0}, \
        {"first_time", NODE_NANOSECONDS, true, 63}, {"last_time", NODE_NANOSECONDS, true, 63},

const struct column_spec thread_columns[] = {THREAD_COLUMNS{0}};

const struct column_spec timed_thread_columns[] = {
    THREAD_COLUMNS{"running", NODE_INTEGER, true, 63},
    {"runnable", NODE_INTEGER, true, 63},
    {"blocked", NODE_INTEGER, true, 63},
    {"unknown", NODE_INTEGER, true, 63},
    {"switches", NODE_INTEGER, true, 63},
    {0}};

/* Each fills the next column. */

static void put_word(struct filling *filling, const struct schema_node **node, bool is_present,
                     uint64_t word)
{
    column_add_word(filling, *node, is_present, word);
    *node = (*node)->next;
}

static void put_told(struct filling *filling, const struct schema_node **node, int64_t number)
{
    /* NOLINTNEXTLINE(misc-redundant-expression): they must stay equal */
    _Static_assert(SPUR_NO_TIME == NO_NUMBER_TOLD, "one test serves both");
    put_word(filling, node, number != NO_NUMBER_TOLD, (uint64_t)number);
}

static void put_string(struct filling *filling, const struct schema_node **node, const char *text)
{
    column_add_string(filling, *node, text);
    *node = (*node)->next;
}

void list_loss(struct filling *filling, const struct event_table *table, const struct notice *loss)
{
    const struct schema_node *node = table->schema.root.first_child;
    const struct trace *trace = loss->stream ? loss->stream->trace : loss->trace;
    put_told(filling, &node, loss->shown.begin_ns);
    put_told(filling, &node, loss->shown.end_ns);
    put_string(filling, &node, gap_kind(loss));
    put_word(filling, &node, loss->shown.count != 0, loss->shown.count);
    put_string(filling, &node, trace ? trace->name : NULL);
    put_string(filling, &node, loss->stream ? loss->stream->name : NULL);
    put_string(filling, &node, gap_message(loss));
}

void list_thread(struct filling *filling, const struct event_table *table,
                 const struct met_thread *thread, const struct thread_times *times)
{
    const struct schema_node *node = table->schema.root.first_child;
    const struct track *track = thread->track;
    bool has_times = times && times->are_known;
    put_word(filling, &node, true, (uintptr_t)track->trace_name);
    put_told(filling, &node, has_times ? times->process : track->process->number);
    put_told(filling, &node, track->number);
    put_string(filling, &node,
               thread->naming_event ? thread->told_name : track_name_at(track, INT64_MAX));
    put_told(filling, &node, thread->times.begin_ns);
    put_told(filling, &node, thread->times.end_ns);
    for (size_t i = 0; node; i++)
        put_word(filling, &node, has_times, has_times ? times->figures[i] : 0);
}
