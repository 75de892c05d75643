/* The trace's activity from start to end, and its gaps. */
#include "viewer/overview.h"

#include <math.h>
#include <stdio.h>

#include "viewer/request.h"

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

uint64_t overview_draw_stream(const struct stream *stream, const struct raster *raster,
                              struct pixel *pixels)
{
    uint64_t size_bytes = 0;
    for (size_t part = 0; stream->clock && part < stream->part_count; part++) {
        struct part_place place = place_of(stream, part);
        if (place.times.end_ns < raster->view.begin_ns ||
            place.times.begin_ns > raster->view.end_ns)
            continue;
        size_bytes += place.size_bytes;
        if (pixels)
            raster_spread(raster, pixels, place.times.begin_ns,
                          (uint64_t)place.times.end_ns - (uint64_t)place.times.begin_ns,
                          (double)place.size_bytes, 1);
    }
    return size_bytes;
}

/* A lane of -1 stands for all. */
static void put_gap(struct buffer *out, const struct gap *gap, int64_t lane)
{
    json_open_object(out, NULL);
    json_add_time(out, "begin", gap->times.begin_ns);
    json_add_time(out, "end", gap->times.end_ns);
    json_add_integer(out, "lane", lane);
    json_add_string(out, "stream", gap->stream);
    json_add_bool(out, "is_damage", gap->is_damage);
    json_add_string(out, "message", gap->text);
    json_close_object(out);
}

/* Until the pass has met them, gaps are known only by the part that has them. */
static void put_gaps_of_packets(struct buffer *out, const struct inputs *inputs)
{
    size_t room = MOST_GAPS;
    for (size_t i = 0; i < inputs->streams.count; i++)
        for (size_t part = 0; room && part < inputs->streams.items[i]->part_count; part++) {
            struct part_place place = place_of(inputs->streams.items[i], part);
            if (!place.has_loss && !place.has_damage)
                continue;
            struct gap gap = {place.times, place.has_damage,
                              .text = "Events are missing somewhere in this stretch"};
            snprintf(gap.stream, sizeof gap.stream, "%s", inputs->streams.items[i]->name);
            put_gap(out, &gap, (int64_t)(i % STREAM_LANES));
            room--;
        }
}

static int64_t lane_of_gap(const struct trace_summary *summary, const struct gap *gap)
{
    for (size_t i = 0; i < summary->stream_keys.count; i++)
        if (summary->stream_keys.items[i] == gap->stream_key)
            return (int64_t)(i % STREAM_LANES);
    return -1;
}

static void put_gaps(struct buffer *out, const struct scene *scene)
{
    const struct trace_summary *summary = scene->summary;
    json_open_array(out, "gaps");
    for (size_t i = 0; summary->totals.is_whole && i < summary->gaps.count; i++)
        put_gap(out, &summary->gaps.items[i], lane_of_gap(summary, &summary->gaps.items[i]));
    if (!summary->totals.is_whole)
        put_gaps_of_packets(out, &scene->inputs);
    for (size_t i = 0; i < MIN(scene->inputs.gaps.list.count, (size_t)MOST_GAPS); i++) {
        struct gap gap = gap_of_notice(&scene->inputs.gaps.list.items[i], SPUR_NO_TIME);
        put_gap(out, &gap, lane_of_gap(summary, &gap));
    }
    json_close_array(out);
}

static void put_lane(struct request *request, size_t number, const struct raster *raster)
{
    const struct inputs *inputs = &request->scene->inputs;
    const struct trace_summary *summary = request->scene->summary;
    const struct stream_lane *lane = &summary->totals.stream_lanes[number];
    struct buffer *out = &request->json;
    struct pixel pixels[WIDEST_VIEW] = {0};
    bool is_counted = summary->totals.is_whole;
    if (is_counted)
        grid_draw(&summary->grid, lane->lane, true, raster, pixels);
    for (size_t i = number; !is_counted && i < inputs->streams.count; i += STREAM_LANES)
        overview_draw_stream(inputs->streams.items[i], raster, pixels);
    json_open_object(out, NULL);
    json_add_string(out, "label", is_counted ? lane->label : inputs->streams.items[number]->name);
    json_add_integer(out, "streams",
                     is_counted ? lane->stream_count
                                : (inputs->streams.count - 1 - number) / STREAM_LANES + 1);
    json_open_array(out, "activity");
    for (size_t x = 0; x < raster->width; x++)
        json_add_integer(out, NULL, (int64_t)MAX(ceil(pixels[x].amount), pixels[x].name != 0));
    json_close_array(out);
    json_close_object(out);
}

bool answer_overview(struct request *request)
{
    struct scene *scene = request->scene;
    struct trace_summary *summary = scene->summary;
    struct buffer *out = &request->json;
    struct time_range view = {0};
    size_t width = 1;
    /* With no times there are still gaps to list. */
    bool has_times = scene->range.begin_ns != SPUR_NO_TIME;
    if (has_times && !request_view(request, &view, &width))
        return false;
    const struct raster raster = raster_of(view, width);
    summary_lock(summary);
    size_t stream_count =
        summary->totals.is_whole ? summary->stream_keys.count : scene->inputs.streams.count;
    json_open_object(out, NULL);
    json_add_string(out, "unit", summary->totals.is_whole ? "events" : "bytes");
    json_open_array(out, "lanes");
    for (size_t lane = 0; has_times && lane < MIN(stream_count, (size_t)STREAM_LANES); lane++)
        put_lane(request, lane, &raster);
    json_close_array(out);
    put_gaps(out, scene);
    summary_unlock(summary);
    json_close_object(out);
    return true;
}
