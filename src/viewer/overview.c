/* What the page asks for first: the facts of the trace, and its activity from start to end. */
#include "viewer/overview.h"

#include <math.h>

#include "formats/formats.h"
#include "viewer/request.h"

enum {
    MOST_FIELDS = 300
};

static struct part_place place_of(const struct stream *stream, size_t part)
{
    struct part_place place = {.size_bytes = stream->size_bytes,
                               .has_loss = stream->lost_events || stream->lost_packets};
    if (stream->place_part && stream->deals_packets)
        place = stream->place_part(stream, part);
    else
        place.times = stream->range;
    if (place.times.end_ns < place.times.begin_ns)
        place.times.end_ns = stream->place_part && part + 1 < stream->part_count
                                 ? stream->place_part(stream, part + 1).times.begin_ns
                                 : stream->range.end_ns;
    place.times.end_ns = MAX(place.times.begin_ns, place.times.end_ns);
    return place;
}

uint64_t overview_draw_stream(const struct stream *stream, struct time_range view, size_t width,
                              double *pixels)
{
    uint64_t size_bytes = 0;
    double pixel_ns =
        ((double)((uint64_t)view.end_ns - (uint64_t)view.begin_ns) + 1) / (double)width;
    for (size_t part = 0; stream->clock && part < stream->part_count; part++) {
        struct part_place place = place_of(stream, part);
        if (place.times.end_ns < view.begin_ns || place.times.begin_ns > view.end_ns)
            continue;
        size_bytes += place.size_bytes;
        double first = (double)((int128_t)place.times.begin_ns - view.begin_ns) / pixel_ns,
               last = (double)((int128_t)place.times.end_ns + 1 - view.begin_ns) / pixel_ns;
        for (size_t x = (size_t)MAX(first, 0.0); pixels && x < width && (double)x < last; x++)
            pixels[x] += (double)place.size_bytes *
                         (MIN(last, (double)x + 1) - MAX(first, (double)x)) / (last - first);
    }
    return size_bytes;
}

static void put_gap(struct buffer *out, const struct gap *gap)
{
    json_open_object(out, NULL);
    json_add_time(out, "begin", gap->times.begin_ns);
    json_add_time(out, "end", gap->times.end_ns);
    json_add_integer(out, "lane", gap->stream_lane);
    json_add_bool(out, "is_damage", gap->is_damage);
    json_add_string(out, "message", gap->text);
    json_close_object(out);
}

/* Until the pass has met them, gaps are known only by the part that has them. */
static void put_gaps_of_packets(struct buffer *out, const struct inputs *inputs, int64_t after_ns,
                                size_t room)
{
    for (size_t i = 0; i < inputs->streams.count; i++)
        for (size_t part = 0; room && part < inputs->streams.items[i]->part_count; part++) {
            struct part_place place = place_of(inputs->streams.items[i], part);
            if ((!place.has_loss && !place.has_damage) || place.times.end_ns <= after_ns)
                continue;
            struct gap gap = {place.times, (uint32_t)(i % STREAM_LANES), place.has_damage,
                              "Events are missing somewhere in this stretch"};
            put_gap(out, &gap);
            room--;
        }
}

static void put_lane(struct request *request, size_t lane, struct time_range view, size_t width,
                     bool is_counted)
{
    const struct inputs *inputs = &request->scene->inputs;
    const struct trace_summary *summary = &request->scene->summary;
    struct buffer *out = &request->json;
    double bytes[WIDEST_VIEW] = {0};
    uint64_t counts[WIDEST_VIEW] = {0};
    uint8_t lit[WIDEST_VIEW] = {0};
    if (is_counted)
        grid_draw(&summary->grid, summary->totals.stream_lanes[lane], view, width, counts, lit);
    for (size_t i = lane; !is_counted && i < inputs->streams.count; i += STREAM_LANES)
        overview_draw_stream(inputs->streams.items[i], view, width, bytes);
    json_open_object(out, NULL);
    json_add_string(out, "label", inputs->streams.items[lane]->name);
    json_add_integer(out, "streams",
                     (int64_t)((inputs->streams.count - 1 - lane) / STREAM_LANES + 1));
    json_open_array(out, "activity");
    for (size_t x = 0; x < width; x++)
        json_add_integer(out, NULL,
                         is_counted ? (int64_t)MAX(counts[x], lit[x]) : (int64_t)ceil(bytes[x]));
    json_close_array(out);
    json_close_object(out);
}

bool answer_overview(struct request *request)
{
    struct scene *scene = request->scene;
    struct trace_summary *summary = &scene->summary;
    struct buffer *out = &request->json;
    struct time_range view = {0};
    size_t width = 0;
    /* With no times there are still gaps to list. */
    bool has_times = scene->range.begin_ns != SPUR_NO_TIME;
    if (has_times && !request_view(request, &view, &width))
        return false;
    summary_lock(summary);
    bool is_counted = summary->totals.reached_ns == INT64_MAX;
    json_open_object(out, NULL);
    json_add_string(out, "unit", is_counted ? "events" : "bytes");
    json_open_array(out, "lanes");
    for (size_t lane = 0;
         has_times && lane < MIN(scene->inputs.streams.count, (size_t)STREAM_LANES); lane++)
        put_lane(request, lane, view, width, is_counted);
    json_close_array(out);
    json_open_array(out, "gaps");
    for (size_t i = 0; i < summary->gaps.count; i++)
        put_gap(out, &summary->gaps.items[i]);
    put_gaps_of_packets(out, &scene->inputs, summary->totals.reached_ns,
                        MOST_GAPS - summary->gaps.count);
    summary_unlock(summary);
    json_close_array(out);
    json_close_object(out);
    return true;
}

static void put_numeric_fields(struct buffer *out, const struct event_class *class,
                               struct table *seen)
{
    const struct spur_type *payload = class->scopes[SCOPE_PAYLOAD];
    for (uint32_t i = 0; payload && i < payload->member_count && seen->count < MOST_FIELDS; i++) {
        const struct member *member = &payload->members[i];
        bool is_number = member->type->kind == SPUR_KIND_UNSIGNED ||
                         member->type->kind == SPUR_KIND_SIGNED ||
                         member->type->kind == SPUR_KIND_FLOAT;
        if (is_number && !table_get(seen, member->name, strlen(member->name)) &&
            table_put(seen, member->name, strlen(member->name), seen))
            json_add_string(out, NULL, member->name);
    }
}

static void put_choices(struct buffer *out, const struct inputs *inputs)
{
    struct table seen = {0};
    json_open_array(out, "fields");
    for (size_t i = 0; i < inputs->traces.count; i++)
        for (size_t j = 0;
             !inputs->traces.items[i]->classes_to_come && j < inputs->traces.items[i]->class_count;
             j++)
            put_numeric_fields(out, inputs->traces.items[i]->classes[j], &seen);
    table_free(&seen);
    json_close_array(out);
    json_open_array(out, "formats");
    for (const struct format *format = formats; format->name; format++)
        if (format_uses(format) & ~FORMAT_READ)
            json_add_string(out, NULL, format->name);
    json_close_array(out);
}

static void put_totals(struct buffer *out, struct trace_summary *summary)
{
    summary_lock(summary);
    const struct summary_totals totals = summary->totals;
    summary_unlock(summary);
    json_add_time(out, "first_time",
                  totals.times.end_ns == SPUR_NO_TIME ? SPUR_NO_TIME : totals.times.begin_ns);
    json_add_time(out, "last_time", totals.times.end_ns);
    json_add_integer(out, "events", totals.tally.events);
    json_add_integer(out, "spans", totals.span_count);
    json_add_integer(out, "unmatched", totals.unmatched_count);
    json_add_integer(out, "doubtful", totals.doubtful_count);
    put_json_losses(out, &totals.tally);
}

bool answer_info(struct request *request)
{
    struct scene *scene = request->scene;
    const struct inputs *inputs = &scene->inputs;
    struct buffer *out = &request->json;
    bool is_summarised = scene->is_summarised, from_epoch = false;
    for (size_t i = 0; i < inputs->streams.count; i++)
        from_epoch |=
            inputs->streams.items[i]->clock && inputs->streams.items[i]->clock->from_epoch;
    json_open_object(out, NULL);
    json_add_string(out, "title", scene->options->title);
    json_add_integer(out, "generation", scene->generation);
    json_add_time(out, "begin", scene->range.begin_ns);
    json_add_time(out, "end", scene->range.end_ns);
    json_add_integer(out, "bytes", scene->size_bytes);
    json_add_integer(out, "streams", inputs->streams.count);
    json_add_integer(
        out, "percent",
        is_summarised
            ? 100
            : (int64_t)MIN(100 * scene->watch.read_bytes / MAX(scene->watch.total_bytes, 1), 99));
    json_add_bool(out, "is_live", request->is_live);
    enum time_style style = from_epoch ? scene->options->time_style : TIME_SECONDS;
    json_add_bool(out, "in_utc", scene->options->query->in_utc);
    json_add_string(out, "time_style",
                    style == TIME_SECONDS ? "seconds"
                    : style == TIME_DATE  ? "date"
                                          : "day");
    put_totals(out, &scene->summary);
    put_choices(out, inputs);
    json_open_array(out, "warnings");
    for (size_t i = 0; i < scene->messages.list.count; i++)
        json_add_string(out, NULL, scene->messages.list.items[i].shown.message);
    summary_lock(&scene->summary);
    for (size_t i = 0; i < scene->summary.totals.warning_count; i++)
        json_add_string(out, NULL, scene->summary.totals.warnings[i]);
    summary_unlock(&scene->summary);
    if (is_summarised && scene->failure.code)
        json_add_string(out, NULL, scene->failure.message);
    json_close_array(out);
    json_close_object(out);
    return true;
}
