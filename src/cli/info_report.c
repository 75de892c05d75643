#include "cli/info_report.h"

#include <inttypes.h>

#include "base/quote.h"
#include "cli/figures.h"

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

static bool is_selected(const struct reading *reading, const struct event_class *class)
{
    return selection_wants_class(&reading->selection, class);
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
    for (size_t i = 0; i < trace->class_count; i++) {
        const struct event_class *class = trace->classes[i];
        if (!is_selected(reading, class))
            continue;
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
    for (size_t i = 0; i < trace->stream_count; i++) {
        totals = add_up(&trace->streams[i], 1);
        buffer_puts(out, "    ");
        buffer_put_printable(out, trace->streams[i]->name);
        buffer_puts(out, "  ");
        add_contents(out, &totals);
    }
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
    const trace_list *traces = &reading->inputs.traces;
    for (size_t i = 0; i < traces->count; i++) {
        buffer_puts(out, i ? "\n" : "");
        add_trace(out, reading, traces->items[i]);
    }
    if (selected)
        add_selected(out, reading, selected);
    /* The losses that streams tell of are there already. */
    if (traces->count && (reading->inputs.gaps.list.count || reading->reporter.error_count))
        buffer_puts(out, "\nINCOMPLETE: events are missing; spur check lists every gap.\n");
    if (wholeness == NOT_CHECKED)
        buffer_puts(out, "\nThe events were not read; spur check compares their checksums.\n");
}

/* JSON */

static void add_json_text(struct buffer *out, const char *before, const char *text)
{
    buffer_puts(out, before);
    if (text)
        buffer_put_quoted(out, text, QUOTE_JSON);
    else
        buffer_puts(out, "null");
}

static void add_json_time(struct buffer *out, const char *key, int64_t time_ns)
{
    if (time_ns == SPUR_NO_TIME)
        buffer_printf(out, "\"%s\":null,", key);
    else
        buffer_printf(out, "\"%s\":%" PRId64 ",", key, time_ns);
}

static void add_json_totals(struct buffer *out, struct stream *const *streams, size_t count)
{
    struct totals totals = add_up(streams, count);
    add_json_time(out, "begin", totals.range.begin_ns);
    add_json_time(out, "end", totals.range.end_ns);
    buffer_printf(out,
                  "\"bytes\":%" PRIu64 ",\"packets\":%" PRIu64 ",\"discarded_events\":%" PRIu64
                  ",\"discarded_packets\":%" PRIu64 ",\"uncounted_losses\":%" PRIu64,
                  totals.size_bytes, totals.packets, totals.lost_events, totals.lost_packets,
                  totals.uncounted_losses);
}

static void add_json_members(struct buffer *out, const struct event_class *class, enum scope first,
                             enum scope end)
{
    const char *separator = "{\"name\":";
    for (enum scope scope = first; scope < end; scope++)
        for (uint32_t i = 0; i < scope_size(class, scope); i++) {
            add_json_text(out, separator, class->scopes[scope]->members[i].name);
            buffer_puts(out, ",\"type\":\"");
            add_type_name(out, class->scopes[scope]->members[i].type);
            buffer_puts(out, "\"}");
            separator = ",{\"name\":";
        }
}

static void add_json_classes(struct buffer *out, const struct reading *reading,
                             const struct trace *trace)
{
    const char *separator = "{\"name\":";
    for (size_t i = 0; i < trace->class_count; i++) {
        const struct event_class *class = trace->classes[i];
        if (!is_selected(reading, class))
            continue;
        add_json_text(out, separator, class->name ? class->name : "");
        buffer_printf(out, ",\"id\":%" PRIu64 ",\"stream_class_id\":%" PRIu64, class->id,
                      class->stream_class_id);
        if (class->level != NO_LEVEL)
            buffer_printf(out, ",\"level\":%d", syslog_level(class));
        buffer_puts(out, ",\"context\":[");
        add_json_members(out, class, SCOPE_PACKET_CONTEXT, SCOPE_PAYLOAD);
        buffer_puts(out, "],\"fields\":[");
        add_json_members(out, class, SCOPE_PAYLOAD, SCOPE_COUNT);
        buffer_puts(out, "]}");
        separator = ",{\"name\":";
    }
}

static void add_json_trace(struct buffer *out, const struct reading *reading,
                           const struct trace *trace)
{
    add_json_text(out, "{\"name\":", trace->name);
    add_json_text(out, ",\"format\":", trace->format);
    add_json_text(out, ",\"uid\":", trace->identity.uid);
    buffer_puts(out, ",");
    add_json_totals(out, trace->streams, trace->stream_count);
    buffer_puts(out, ",\"environment\":{");
    for (size_t i = 0; i < trace->environment.count; i++) {
        const struct environment_entry *entry = &trace->environment.entries[i];
        add_json_text(out, i ? "," : "", entry->name);
        if (entry->is_integer)
            buffer_printf(out, ":%s", entry->text);
        else
            add_json_text(out, ":", entry->text);
    }
    buffer_puts(out, "},\"clocks\":[");
    for (size_t i = 0; i < trace->clock_count; i++) {
        const struct clock *clock = trace->clocks[i];
        add_json_text(out, i ? ",{\"name\":" : "{\"name\":", clock->identity.name);
        add_json_text(out, ",\"uid\":", clock->identity.uid);
        add_json_text(out, ",\"origin\":", clock->from_epoch ? "unix-epoch" : clock->origin.name);
        buffer_printf(out, ",\"frequency\":%" PRIu64 ",\"offset\":%" PRId64 "}",
                      clock->frequency_hz, clock_to_ns_clamped(clock, 0));
    }
    buffer_puts(out, "],\"streams\":[");
    for (size_t i = 0; i < trace->stream_count; i++) {
        const struct stream *stream = trace->streams[i];
        add_json_text(out, i ? ",{\"name\":" : "{\"name\":", stream->name);
        buffer_printf(out, ",\"id\":%" PRIu64 ",\"stream_class_id\":%" PRIu64 ",", stream->id,
                      stream->class_id);
        add_json_totals(out, &trace->streams[i], 1);
        buffer_puts(out, "}");
    }
    buffer_puts(out, "],\"event_classes\":[");
    add_json_classes(out, reading, trace);
    buffer_puts(out, "]}");
}

static void add_json_selected(struct buffer *out, const struct selected *selected)
{
    buffer_puts(out, "\"selected\":{");
    add_json_time(out, "begin", selected->times.begin_ns);
    add_json_time(out, "end", selected->times.end_ns);
    buffer_printf(out, "\"events\":%" PRIu64 ",", selected->tally.events);
    put_json_losses(out, &selected->tally);
    buffer_puts(out, "},");
}

void info_as_json(const struct reading *reading, const struct selected *selected,
                  enum wholeness wholeness, struct buffer *out)
{
    static const char *const verdicts[] = {
        [SEEMS_WHOLE] = "true", [NOT_WHOLE] = "false", [NOT_CHECKED] = "null"};
    const struct inputs *inputs = &reading->inputs;
    buffer_printf(out, "{\"complete\":%s,", verdicts[wholeness]);
    add_json_totals(out, inputs->streams.items, inputs->streams.count);
    buffer_puts(out, ",\"traces\":[");
    for (size_t i = 0; i < inputs->traces.count; i++) {
        buffer_puts(out, i ? "," : "");
        add_json_trace(out, reading, inputs->traces.items[i]);
    }
    buffer_puts(out, "],");
    if (selected)
        add_json_selected(out, selected);
    reporter_put_lists(&reading->reporter, out);
    buffer_puts(out, "}\n");
}
