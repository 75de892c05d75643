#include "cli/info_report.h"

#include <inttypes.h>

#include "base/quote.h"

struct totals {
    struct time_range range;
    uint64_t size_bytes;
    uint64_t packets;
    uint64_t lost_events;
    uint64_t lost_packets;
    uint64_t uncounted_losses;
};

static struct totals add_up(struct stream *const *streams, size_t count)
{
    struct totals totals = {.range = streams_range(streams, count)};
    for (size_t i = 0; i < count; i++) {
        totals.size_bytes += streams[i]->size_bytes;
        totals.packets += streams[i]->packet_count;
        totals.lost_events += streams[i]->lost_events;
        totals.lost_packets += streams[i]->lost_packets;
        totals.uncounted_losses += streams[i]->uncounted_losses;
    }
    return totals;
}

/* Lists */

/* Some traces, streams or classes, in the order that was asked for. */
struct listing {
    VECTOR(const void *) rows;
    size_t shown;
};

void info_choose_column(struct ranking *ranking)
{
    static const char *const labels[] = {"name", "id", "begin", "end", NULL};
    static const char *const figures[] = {"bytes", "packets", "discarded_events",
                                          "discarded_packets", NULL};
    ranking_choose(ranking, (struct ranking_columns){labels, figures, false});
}

static struct filter_value cell_of_totals(struct totals totals, const char *column)
{
    return !strcmp(column, "begin")               ? ranking_time(totals.range.begin_ns)
           : !strcmp(column, "end")               ? ranking_time(totals.range.end_ns)
           : !strcmp(column, "bytes")             ? ranking_count(totals.size_bytes)
           : !strcmp(column, "packets")           ? ranking_count(totals.packets)
           : !strcmp(column, "discarded_events")  ? ranking_count(totals.lost_events)
           : !strcmp(column, "discarded_packets") ? ranking_count(totals.lost_packets)
                                                  : ranking_text(NULL);
}

static struct filter_value cell_of_trace(const void *row, const char *column, const void *context)
{
    (void)context;
    const struct trace *trace = *(const void *const *)row;
    return !strcmp(column, "name")
               ? ranking_text(trace->name)
               : cell_of_totals(add_up(trace->streams, trace->stream_count), column);
}

static struct filter_value cell_of_stream(const void *row, const char *column, const void *context)
{
    (void)context;
    struct stream *stream = *(void *const *)row;
    return !strcmp(column, "name") ? ranking_text(stream->name)
           : !strcmp(column, "id") ? ranking_count(stream->id)
                                   : cell_of_totals(add_up(&stream, 1), column);
}

static struct filter_value cell_of_class(const void *row, const char *column, const void *context)
{
    (void)context;
    const struct event_class *class = *(const void *const *)row;
    return !strcmp(column, "id") ? ranking_count(class->id)
                                 : ranking_text(!strcmp(column, "name") ? class->name : NULL);
}

static struct listing rank(struct buffer *out, const struct reading *reading,
                           struct listing listing, ranking_cell *cell)
{
    if (listing.rows.items)
        listing.shown = ranking_apply(&reading->ranking, listing.rows.items, listing.rows.count,
                                      sizeof *listing.rows.items, cell, NULL, out);
    return listing;
}

static struct listing list_traces(struct buffer *out, const struct reading *reading)
{
    struct listing listing = {0};
    for (size_t i = 0; i < reading->inputs.traces.count; i++)
        out->failed |= !VECTOR_PUSH(&listing.rows, reading->inputs.traces.items[i]);
    return rank(out, reading, listing, cell_of_trace);
}

static struct listing list_streams(struct buffer *out, const struct reading *reading,
                                   const struct trace *trace)
{
    struct listing listing = {0};
    for (size_t i = 0; i < trace->stream_count; i++)
        out->failed |= !VECTOR_PUSH(&listing.rows, trace->streams[i]);
    return rank(out, reading, listing, cell_of_stream);
}

static struct listing list_classes(struct buffer *out, const struct reading *reading,
                                   const struct trace *trace)
{
    struct listing listing = {0};
    for (size_t i = 0; i < trace->class_count; i++)
        if (selection_wants_class(&reading->selection, trace->classes[i]))
            out->failed |= !VECTOR_PUSH(&listing.rows, trace->classes[i]);
    return rank(out, reading, listing, cell_of_class);
}

static void add_type_name(struct buffer *out, const struct spur_type *type)
{
    static const char *const names[] = {
        [SPUR_KIND_NULL] = "null", [SPUR_KIND_BOOL] = "bool",     [SPUR_KIND_UNSIGNED] = "u",
        [SPUR_KIND_SIGNED] = "i",  [SPUR_KIND_FLOAT] = "f",       [SPUR_KIND_STRING] = "string",
        [SPUR_KIND_BLOB] = "blob", [SPUR_KIND_STRUCT] = "struct", [SPUR_KIND_VARIANT] = "variant",
    };
    if (type->flavor == FLAVOR_ANY) {
        buffer_puts(out, "any");
    } else if (type->flavor == FLAVOR_FIXED_POINT) {
        buffer_printf(out, "fixed%u", type->size_bits);
    } else if (type->flavor == FLAVOR_COMPLEX) {
        buffer_puts(out, "complex");
    } else if (type->kind == SPUR_KIND_ARRAY || type->flavor == FLAVOR_OPTIONAL) {
        add_type_name(out, type->members->type);
        buffer_puts(out, type->kind == SPUR_KIND_ARRAY ? "[]" : "?");
    } else if (type->labels) {
        buffer_puts(out, type->flavor == FLAVOR_BIT_MAP ? "flags" : "enum");
    } else {
        buffer_puts(out, names[type->kind]);
        if (type->kind >= SPUR_KIND_UNSIGNED && type->kind <= SPUR_KIND_FLOAT)
            buffer_printf(out, "%u", type->size_bits);
    }
}

/* Text */

static void end_listing(struct buffer *out, struct listing *listing, const char *before)
{
    buffer_puts(out, listing->shown < listing->rows.count ? before : "");
    ranking_put_omitted(out, listing->shown, listing->rows.count);
    VECTOR_FREE(&listing->rows);
}

static void add_size(struct buffer *out, uint64_t bytes)
{
    static const char *const units[] = {"kB", "MB", "GB", "TB"};
    size_t unit = 0;
    double size = (double)bytes / 1000;
    for (; size >= 999.95 && unit + 1 < COUNT_OF(units); unit++)
        size /= 1000;
    if (bytes < 1000)
        buffer_printf(out, "%" PRIu64 " B", bytes);
    else
        buffer_printf(out, "%.1f %s", size, units[unit]);
}

static void add_losses(struct buffer *out, uint64_t events, uint64_t packets, uint64_t uncounted)
{
    if (events)
        buffer_printf(out, ", events discarded: %" PRIu64, events);
    if (packets)
        buffer_printf(out, ", packets lost: %" PRIu64, packets);
    if (uncounted)
        buffer_printf(out, ", losses of unknown size: %" PRIu64, uncounted);
    buffer_puts(out, "\n");
}

static void add_contents(struct buffer *out, const struct totals *totals)
{
    buffer_printf(out, "%" PRIu64 " packet%s, ", totals->packets, totals->packets == 1 ? "" : "s");
    add_size(out, totals->size_bytes);
    add_losses(out, totals->lost_events, totals->lost_packets, totals->uncounted_losses);
}

static bool shows_dates(const struct reading *reading, const struct trace *trace)
{
    const struct clock *clock = trace->clock_count ? trace->clocks[0] : NULL;
    return reading->print.time_style == TIME_DATE ||
           (clock && (clock->from_epoch || clock->offset_s));
}

static void add_range(struct buffer *out, const struct print_options *options,
                      struct time_range range, bool is_date)
{
    if (range.begin_ns == SPUR_NO_TIME) {
        buffer_puts(out, "unknown\n");
        return;
    }
    struct time_writer clock = {.in_utc = options->in_utc};
    clock.style = is_date && options->time_style != TIME_SECONDS ? TIME_DATE : TIME_SECONDS;
    char begin[NUMBER_ROOM], end[NUMBER_ROOM], length[NUMBER_ROOM];
    *put_time(begin, &clock, range.begin_ns) = '\0';
    *put_time(end, &clock, range.end_ns) = '\0';
    *put_seconds(length, (uint64_t)MAX(range.end_ns, range.begin_ns) - (uint64_t)range.begin_ns) =
        '\0';
    buffer_printf(out, "%s to %s (%s s)\n", begin, end, length);
}

static void add_members(struct buffer *out, const struct spur_type *type, const char *before)
{
    for (uint32_t i = 0; type && i < type->member_count; i++) {
        buffer_puts(out, i ? ", " : before);
        add_type_name(out, type->members[i].type);
        buffer_puts(out, " ");
        buffer_put_printable(out, type->members[i].name);
    }
}

static void add_clocks(struct buffer *out, const struct trace *trace)
{
    for (size_t i = 0; i < trace->clock_count; i++) {
        const struct clock *clock = trace->clocks[i];
        buffer_puts(out, "  clock     ");
        buffer_put_printable(out, clock->identity.name ? clock->identity.name : "(no name)");
        buffer_printf(out, ", %" PRIu64 " Hz, from ", clock->frequency_hz);
        buffer_put_printable(out, clock->from_epoch    ? "the Unix epoch"
                                  : clock->origin.name ? clock->origin.name
                                                       : "an unknown origin");
        buffer_puts(out, "\n");
    }
}

static void add_classes(struct buffer *out, const struct reading *reading,
                        const struct trace *trace)
{
    buffer_puts(out, "  event classes\n");
    const struct event_class *last = NULL;
    struct listing classes = list_classes(out, reading, trace);
    for (size_t i = 0; i < classes.shown; i++) {
        const struct event_class *class = classes.rows.items[i];
        if ((!last || last->stream_class_id != class->stream_class_id) &&
            scope_size(class, SCOPE_PACKET_CONTEXT) + scope_size(class, SCOPE_COMMON_CONTEXT)) {
            buffer_printf(out, "    (context in stream class %" PRIu64 ":", class->stream_class_id);
            add_members(out, class->scopes[SCOPE_PACKET_CONTEXT], " ");
            add_members(out, class->scopes[SCOPE_COMMON_CONTEXT],
                        scope_size(class, SCOPE_PACKET_CONTEXT) ? ", " : " ");
            buffer_puts(out, ")\n");
        }
        last = class;
        buffer_puts(out, "    ");
        buffer_put_printable(out, class->name ? class->name : "<unknown>");
        add_members(out, class->scopes[SCOPE_PAYLOAD], "  ");
        add_members(out, class->scopes[SCOPE_SPECIFIC_CONTEXT], "; context: ");
        buffer_puts(out, "\n");
    }
    end_listing(out, &classes, "    ");
}

static void add_trace(struct buffer *out, const struct reading *reading, const struct trace *trace)
{
    struct totals totals = add_up(trace->streams, trace->stream_count);
    buffer_put_printable(out, trace->name);
    buffer_printf(out, "\n  format    %s\n", trace->format);
    if (trace->identity.uid) {
        buffer_puts(out, "  uid       ");
        buffer_put_printable(out, trace->identity.uid);
        buffer_puts(out, "\n");
    }
    buffer_puts(out, "  time      ");
    add_range(out, &reading->print, totals.range, shows_dates(reading, trace));
    buffer_printf(out, "  contents  %zu stream%s, ", trace->stream_count,
                  trace->stream_count == 1 ? "" : "s");
    add_contents(out, &totals);
    add_clocks(out, trace);
    buffer_puts(out, trace->environment.count ? "  environment\n" : "");
    for (size_t i = 0; i < trace->environment.count; i++) {
        buffer_puts(out, "    ");
        buffer_put_printable(out, trace->environment.entries[i].name);
        buffer_puts(out, " = ");
        buffer_put_printable(out, trace->environment.entries[i].text);
        buffer_puts(out, "\n");
    }
    buffer_puts(out, trace->stream_count ? "  streams\n" : "");
    struct listing streams = list_streams(out, reading, trace);
    for (size_t i = 0; i < streams.shown; i++) {
        struct stream *stream = (struct stream *)streams.rows.items[i];
        totals = add_up(&stream, 1);
        buffer_puts(out, "    ");
        buffer_put_printable(out, stream->name);
        buffer_puts(out, "  ");
        add_contents(out, &totals);
    }
    end_listing(out, &streams, "    ");
    if (trace->class_count)
        add_classes(out, reading, trace);
}

static void add_selected(struct buffer *out, const struct reading *reading,
                         const struct selected *selected)
{
    const struct tally *tally = &selected->tally;
    buffer_printf(out, "\nselected\n  contents  %" PRIu64 " event%s", tally->events,
                  tally->events == 1 ? "" : "s");
    add_losses(out, tally->lost_events, tally->lost_packets, tally->uncounted_losses);
    if (selected->times.begin_ns == SPUR_NO_TIME)
        return;
    bool is_date = false;
    for (size_t i = 0; i < reading->inputs.traces.count; i++)
        is_date |= shows_dates(reading, reading->inputs.traces.items[i]);
    buffer_puts(out, "  time      ");
    add_range(out, &reading->print, selected->times, is_date);
}

void info_as_text(const struct reading *reading, const struct selected *selected,
                  enum wholeness wholeness, struct buffer *out)
{
    struct listing traces = list_traces(out, reading);
    for (size_t i = 0; i < traces.shown; i++) {
        buffer_puts(out, i ? "\n" : "");
        add_trace(out, reading, traces.rows.items[i]);
    }
    end_listing(out, &traces, "\n");
    if (selected)
        add_selected(out, reading, selected);
    /* The losses that streams tell of are there already. */
    if (traces.shown && (reading->inputs.gaps.list.count || reading->reporter.error_count))
        buffer_puts(out, "\nINCOMPLETE: events are missing; spur check lists every gap.\n");
    if (wholeness == NOT_CHECKED)
        buffer_puts(out, "\nThe events were not read; spur check compares their checksums.\n");
}

/* JSON */

static void close_json_listing(struct buffer *out, const struct reading *reading,
                               struct listing *listing, const char *key)
{
    json_close_array(out);
    ranking_add_omitted(&reading->ranking, out, key, listing->shown, listing->rows.count);
    VECTOR_FREE(&listing->rows);
}

static void add_json_totals(struct buffer *out, struct stream *const *streams, size_t count)
{
    struct totals totals = add_up(streams, count);
    json_add_time(out, "begin", totals.range.begin_ns);
    json_add_time(out, "end", totals.range.end_ns);
    json_add_integer(out, "bytes", totals.size_bytes);
    json_add_integer(out, "packets", totals.packets);
    json_add_integer(out, "discarded_events", totals.lost_events);
    json_add_integer(out, "discarded_packets", totals.lost_packets);
    json_add_integer(out, "uncounted_losses", totals.uncounted_losses);
}

static void add_json_members(struct buffer *out, const char *key, const struct event_class *class,
                             enum scope first, enum scope end)
{
    struct buffer type = {0};
    json_open_array(out, key);
    for (enum scope scope = first; scope < end; scope++)
        for (uint32_t i = 0; i < scope_size(class, scope) && !type.failed; i++) {
            type.size = 0;
            add_type_name(&type, class->scopes[scope]->members[i].type);
            json_open_object(out, NULL);
            json_add_string(out, "name", class->scopes[scope]->members[i].name);
            json_add_text(out, "type", type.data ? type.data : "", type.size);
            json_close_object(out);
        }
    json_close_array(out);
    out->failed |= type.failed;
    buffer_free(&type);
}

static void add_json_classes(struct buffer *out, const struct reading *reading,
                             const struct trace *trace)
{
    struct listing classes = list_classes(out, reading, trace);
    json_open_array(out, "event_classes");
    for (size_t i = 0; i < classes.shown; i++) {
        const struct event_class *class = classes.rows.items[i];
        json_open_object(out, NULL);
        json_add_string(out, "name", class->name ? class->name : "");
        json_add_integer(out, "id", class->id);
        json_add_integer(out, "stream_class_id", class->stream_class_id);
        if (class->level != NO_LEVEL)
            json_add_integer(out, "level", syslog_level(class));
        add_json_members(out, "context", class, SCOPE_PACKET_CONTEXT, SCOPE_PAYLOAD);
        add_json_members(out, "fields", class, SCOPE_PAYLOAD, SCOPE_COUNT);
        json_close_object(out);
    }
    close_json_listing(out, reading, &classes, "omitted_event_classes");
}

static void add_json_streams(struct buffer *out, const struct reading *reading,
                             const struct trace *trace)
{
    struct listing streams = list_streams(out, reading, trace);
    json_open_array(out, "streams");
    for (size_t i = 0; i < streams.shown; i++) {
        struct stream *stream = (struct stream *)streams.rows.items[i];
        json_open_object(out, NULL);
        json_add_string(out, "name", stream->name);
        json_add_integer(out, "id", stream->id);
        json_add_integer(out, "stream_class_id", stream->class_id);
        add_json_totals(out, &stream, 1);
        json_close_object(out);
    }
    close_json_listing(out, reading, &streams, "omitted_streams");
}

static void add_json_trace(struct buffer *out, const struct reading *reading,
                           const struct trace *trace)
{
    json_open_object(out, NULL);
    json_add_string(out, "name", trace->name);
    json_add_string(out, "format", trace->format);
    json_add_string(out, "uid", trace->identity.uid);
    add_json_totals(out, trace->streams, trace->stream_count);
    json_open_object(out, "environment");
    for (size_t i = 0; i < trace->environment.count; i++) {
        const struct environment_entry *entry = &trace->environment.entries[i];
        (entry->is_integer ? json_add_raw : json_add_string)(out, entry->name, entry->text);
    }
    json_close_object(out);
    json_open_array(out, "clocks");
    for (size_t i = 0; i < trace->clock_count; i++) {
        const struct clock *clock = trace->clocks[i];
        json_open_object(out, NULL);
        json_add_string(out, "name", clock->identity.name);
        json_add_string(out, "uid", clock->identity.uid);
        json_add_string(out, "origin", clock->from_epoch ? "unix-epoch" : clock->origin.name);
        json_add_integer(out, "frequency", clock->frequency_hz);
        json_add_integer(out, "offset", clock_to_ns_clamped(clock, 0));
        json_close_object(out);
    }
    json_close_array(out);
    add_json_streams(out, reading, trace);
    add_json_classes(out, reading, trace);
    json_close_object(out);
}

void info_as_json(const struct reading *reading, const struct selected *selected,
                  enum wholeness wholeness, struct buffer *out)
{
    struct listing traces = list_traces(out, reading);
    json_open_object(out, NULL);
    if (wholeness == NOT_CHECKED)
        json_add_null(out, "complete");
    else
        json_add_bool(out, "complete", wholeness == SEEMS_WHOLE);
    add_json_totals(out, reading->inputs.streams.items, reading->inputs.streams.count);
    json_open_array(out, "traces");
    for (size_t i = 0; i < traces.shown; i++)
        add_json_trace(out, reading, traces.rows.items[i]);
    close_json_listing(out, reading, &traces, "omitted_traces");
    if (selected) {
        json_open_object(out, "selected");
        json_add_time(out, "begin", selected->times.begin_ns);
        json_add_time(out, "end", selected->times.end_ns);
        json_add_integer(out, "events", selected->tally.events);
        put_json_losses(out, &selected->tally);
        json_close_object(out);
    }
    reporter_put_lists(&reading->reporter, out);
    json_close_line(out);
}
