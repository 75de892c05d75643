/* What the page asks for first, and then again and again: the facts of the trace, and its rows. */
#include <time.h>

#include "formats/formats.h"
#include "viewer/naming.h"
#include "viewer/request.h"

enum {
    MOST_FIELDS = 300,
    MOST_COUNTERS = 200,
};

static bool is_number(const struct member *member)
{
    return member->type->kind == SPUR_KIND_UNSIGNED || member->type->kind == SPUR_KIND_SIGNED ||
           member->type->kind == SPUR_KIND_FLOAT;
}

/* Each is listed once, with its class's name for a counter. */
struct listing {
    struct buffer fields, counters;
    struct table seen_fields, seen_counters;
};

static bool is_new(struct table *seen, size_t most, const char *first, const char *second)
{
    void **slot =
        seen->count < most ? table_slot_pair(seen, name_key(first), name_key(second)) : NULL;
    return slot && !*slot && (*slot = seen);
}

static void list_class(struct listing *listing, const struct event_class *class)
{
    for (uint32_t i = 0; i < scope_size(class, SCOPE_PAYLOAD); i++) {
        const struct member *member = &class->scopes[SCOPE_PAYLOAD]->members[i];
        if (!is_number(member))
            continue;
        if (is_new(&listing->seen_fields, MOST_FIELDS, member->name, ""))
            json_add_string(&listing->fields, NULL, member->name);
        if (!class->name ||
            !(class->annotations.is_counter ||
              annotations_mean(&class->annotations, i, "counter")) ||
            !is_new(&listing->seen_counters, MOST_COUNTERS, class->name, member->name))
            continue;
        json_open_object(&listing->counters, NULL);
        json_add_string(&listing->counters, "name", class->name);
        json_add_string(&listing->counters, "field", member->name);
        json_close_object(&listing->counters);
    }
}

static void put_list(struct buffer *out, const char *key, struct buffer *items, struct table *seen)
{
    json_open_array(out, key);
    json_add_all(out, items);
    json_close_array(out);
    buffer_free(items);
    table_free(seen);
}

static void put_choices(struct buffer *out, const struct inputs *inputs)
{
    struct listing listing = {0};
    for (size_t i = 0; i < inputs->traces.count; i++)
        for (size_t j = 0;
             !inputs->traces.items[i]->classes_to_come && j < inputs->traces.items[i]->class_count;
             j++)
            list_class(&listing, inputs->traces.items[i]->classes[j]);
    put_list(out, "fields", &listing.fields, &listing.seen_fields);
    put_list(out, "counters", &listing.counters, &listing.seen_counters);
    json_open_array(out, "formats");
    for (const struct format *format = formats; format->name; format++)
        if (format_uses(format) & ~FORMAT_READ)
            json_add_string(out, NULL, format->name);
    json_close_array(out);
}

static void put_totals(struct buffer *out, const struct scene *scene)
{
    summary_lock(scene->summary);
    struct summary_totals totals = scene->summary->totals;
    summary_unlock(scene->summary);
    struct notices unwanted = {0};
    for (size_t i = 0; i < scene->inputs.gaps.list.count; i++)
        tally_notice(&totals.tally, &unwanted, &scene->inputs.gaps.list.items[i]);
    notices_free(&unwanted);
    json_add_time(out, "first_time",
                  totals.times.begin_ns == INT64_MAX ? SPUR_NO_TIME : totals.times.begin_ns);
    json_add_time(out, "last_time", totals.times.end_ns);
    json_add_integer(out, "events", totals.tally.events);
    json_add_integer(out, "spans", totals.span_count);
    json_add_integer(out, "open", totals.open_count);
    json_add_integer(out, "unmatched", totals.unmatched_count);
    json_add_integer(out, "doubtful", totals.doubtful_count);
    put_json_losses(out, &totals.tally);
    json_open_array(out, "warnings");
    for (size_t i = 0; i < scene->messages.list.count; i++)
        json_add_string(out, NULL, scene->messages.list.items[i].shown.message);
    for (size_t i = 0; i < totals.warning_count; i++)
        json_add_string(out, NULL, totals.warnings[i]);
    if (scene->is_summarised && scene->failure.code)
        json_add_string(out, NULL, scene->failure.message);
    json_close_array(out);
}

static long zone_offset_at(time_t time_s)
{
    struct tm parts;
    return localtime_r(&time_s, &parts) ? parts.tm_gmtoff : 0;
}

/* The page shows times in the zone in which filters are read. Each pair is a time and an offset. */
static void put_zone(struct buffer *out, const struct scene *scene)
{
    enum {
        STEP_S = 30 * 24 * 3600,
        MOST_STEPS = 120
    };
    time_t at_s = scene->range.begin_ns / NS_PER_S, end_s = scene->range.end_ns / NS_PER_S + 1;
    bool is_local = !scene->options->query->in_utc;
    long offset_s = is_local ? zone_offset_at(at_s) : 0;
    json_open_array(out, "zone");
    json_add_integer(out, NULL, at_s);
    json_add_integer(out, NULL, offset_s);
    for (int step = 0; is_local && step < MOST_STEPS && at_s < end_s; step++) {
        time_t before_s = at_s;
        if (zone_offset_at(at_s = MIN(at_s + STEP_S, end_s)) == offset_s)
            continue;
        for (time_t middle_s; (middle_s = before_s + (at_s - before_s) / 2) > before_s;)
            *(zone_offset_at(middle_s) == offset_s ? &before_s : &at_s) = middle_s;
        json_add_integer(out, NULL, at_s);
        json_add_integer(out, NULL, offset_s = zone_offset_at(at_s));
    }
    json_close_array(out);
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
    json_add_string(out, "run", request->run);
    json_add_integer(out, "rows_version", scene->summary->roster.version % (UINT64_C(1) << 48));
    json_add_integer(out, "download_bytes", download_progress());
    json_add_string(out, "base",
                    scene->options->base_paths.count ? scene->options->base_paths.items[0] : NULL);
    json_add_time(out, "start", scene->start_ns);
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
    json_add_string(out, "time_style",
                    style == TIME_SECONDS ? "seconds"
                    : style == TIME_DATE  ? "date"
                                          : "day");
    json_add_bool(out, "in_utc", scene->options->query->in_utc);
    put_zone(out, scene);
    put_totals(out, scene);
    put_choices(out, inputs);
    json_close_object(out);
    return true;
}

static void put_row(struct buffer *out, struct roster *roster, int32_t number)
{
    static const char *const kinds[] = {"cpu", "state", "thread", "stream"};
    const struct row *row = &roster->rows[number];
    struct row_facts facts = roster_facts(roster, (size_t)number);
    json_open_object(out, NULL);
    json_add_row(out, "key", roster, number);
    json_add_string(out, "kind", kinds[facts.kind % COUNT_OF(kinds)]);
    json_add_string(out, "label", facts.label);
    /* There may be thousands, so what is usual is left out. */
    if (*facts.trace)
        json_add_string(out, "trace", facts.trace);
    if (*facts.program)
        json_add_string(out, "program", facts.program);
    if (row->running_ns)
        json_add_float(out, "running", (double)row->running_ns);
    if (facts.process > 0)
        json_add_integer(out, "process", facts.process);
    if (facts.thread != NO_NUMBER_TOLD)
        json_add_integer(out, "thread", facts.thread);
    if (facts.slot)
        json_add_integer(out, "slot", facts.slot);
    if (row->is_traced)
        json_add_bool(out, "is_traced", true);
    json_add_bool(out, "has_events", row->event_lane);
    json_add_bool(out, "has_states", row->has_states);
    json_add_integer(out, "levels", row->level_count);
    json_add_integer(out, "loose", row->loose_count);
    json_close_object(out);
}

bool answer_rows(struct request *request)
{
    struct trace_summary *summary = request->scene->summary;
    json_open_object(&request->json, NULL);
    json_open_array(&request->json, "rows");
    summary_lock(summary);
    for (int32_t i = 0, count = (int32_t)summary->roster.row_count; i < count; i++)
        put_row(&request->json, &summary->roster, i);
    summary_unlock(summary);
    json_close_array(&request->json);
    json_close_object(&request->json);
    return true;
}
