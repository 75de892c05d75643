#include "query/inputs.h"
#include "symbols/modules.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "formats/formats.h"
#include "model/meaning.h"

static bool open_claims(struct inputs *inputs, const struct discovery *discovery, unsigned threads,
                        struct notices *notices)
{
    VECTOR(struct location) locations = {0};
    bool opened = true;
    for (const struct format *format = formats; format->name && opened; format++) {
        if (!format_is_first_of_its_source(format))
            continue;
        locations.count = 0;
        for (size_t i = 0; i < discovery->claims.count && opened; i++)
            if (discovery->claims.items[i].format == format->source)
                opened = VECTOR_PUSH(&locations, discovery->claims.items[i].location);
        if (locations.count && opened)
            opened = format->source->open(locations.items, locations.count, threads,
                                          &inputs->traces, notices);
    }
    VECTOR_FREE(&locations);
    return opened;
}

/* Returns the name, with "#2", "#3" and so on after it if it is taken. NULL without memory. */
static const char *unique_name(struct table *taken, const char *name, struct arena *arena)
{
    uintptr_t number = (uintptr_t)table_get(taken, name, strlen(name));
    const char *unique = name;
    while (unique && table_get(taken, unique, strlen(unique)))
        unique = arena_printf(arena, "%s#%zu", name, (size_t)++number);
    bool noted = unique && table_put(taken, unique, strlen(unique), (void *)1) &&
                 table_put(taken, name, strlen(name), (void *)MAX(number, 1));
    return noted ? unique : NULL;
}

static const char *show_path(const char *path, struct inputs *inputs)
{
    char shown[2 * PATH_MAX];
    if (!inputs->unpacking.directory)
        return path;
    snprintf(shown, sizeof shown, "%s", path);
    aliases_apply(shown, sizeof shown);
    return arena_printf(&inputs->arena, "%s", shown);
}

static bool take_in(struct inputs *inputs, struct trace *trace)
{
    struct table taken = {0};
    bool sound = true;
    for (size_t i = 0; i < trace->stream_count && sound; i++) {
        struct stream *stream = trace->streams[i];
        stream->name = unique_name(&taken, stream->name, &inputs->arena);
        sound = stream->name && VECTOR_PUSH(&inputs->streams, stream);
    }
    table_free(&taken);
    trace->has_kernel_events = trace_has_kernel_events(trace);
    trace->kernel = trace->has_kernel_events ? trace : NULL;
    trace->has_switches |=
        trace->classes_to_come && environment_find(&trace->environment, SWITCHES_ENTRY);
    trace->first_class_index = inputs->class_index_count;
    inputs->class_index_count += trace->class_count + trace->classes_to_come;
    for (size_t i = 0; i < trace->class_count; i++) {
        trace->classes[i]->index = (uint32_t)(trace->first_class_index + i);
        trace->has_switches |= meaning_is_switch(meaning_of(trace->classes[i]).kind);
    }
    return sound;
}

/* A kernel's trace that names no host is taken to have nothing to do with the others. */
static bool ran_on(const struct trace *program, const struct trace *kernel)
{
    const char *host = environment_text(&program->environment, "hostname", false);
    const char *kernel_host = environment_text(&kernel->environment, "hostname", false);
    if (!host || !kernel_host || strcmp(host, kernel_host) != 0 || !program->clock_count ||
        !kernel->clock_count)
        return false;
    const char *boot = program->clocks[0]->identity.uid,
               *kernel_boot = kernel->clocks[0]->identity.uid;
    struct time_range own = streams_range(program->streams, program->stream_count);
    struct time_range other = streams_range(kernel->streams, kernel->stream_count);
    return (!boot || !kernel_boot || strcmp(boot, kernel_boot) == 0) &&
           (own.end_ns == SPUR_NO_TIME || other.begin_ns <= own.end_ns) &&
           (other.end_ns == SPUR_NO_TIME || own.begin_ns <= other.end_ns);
}

bool trace_is_of_kernel(const struct trace *trace)
{
    return trace->has_switches || environment_is_of_kernel(&trace->environment);
}

/* LTTng, for one, puts the kernel's events and the programs' in traces of their own. */
static void find_kernels(struct inputs *inputs)
{
    struct trace **first = inputs->traces.items, **end = first + inputs->traces.count;
    for (struct trace **kernel = first; kernel < end; kernel++) {
        if ((*kernel)->has_kernel_events || !trace_is_of_kernel(*kernel))
            continue;
        for (struct trace **program = first; program < end; program++)
            if (!(*program)->kernel && !trace_is_of_kernel(*program) && ran_on(*program, *kernel))
                (*program)->kernel = (*kernel)->kernel = *kernel;
    }
}

int streams_compare(const struct stream *a, const struct stream *b)
{
    int order = identity_compare(&a->trace->identity, &b->trace->identity);
    order = order ? order : COMPARE(a->class_id, b->class_id);
    return order ? order : COMPARE(a->id, b->id);
}

static int compare_for_merge(const void *a, const void *b)
{
    const struct stream *left = *(struct stream *const *)a, *right = *(struct stream *const *)b;
    int order = streams_compare(left, right);
    order = order ? order : strcmp(left->path, right->path);
    return order ? order : strcmp(left->name, right->name);
}

void inputs_keep_gaps(struct inputs *inputs, const struct notices *notices, size_t first)
{
    for (size_t i = first; i < notices->list.count; i++) {
        struct notice notice = notices->list.items[i];
        notice.was_reported = true;
        if (notice_is_gap(&notice))
            notices_add(&inputs->gaps, &notice);
    }
}

bool inputs_open(struct inputs *inputs, const struct input_request *request,
                 struct notices *notices, struct spur_error *error)
{
    struct discovery discovery = {0};
    size_t first_notice = notices->list.count;
    bool opened = discovery_run(&discovery, request, notices) &&
                  open_claims(inputs, &discovery, request->threads, notices);
    inputs->unpacking = discovery.unpacking;
    discovery.unpacking = (struct unpacking){0};
    discovery_free(&discovery);
    inputs->class_index_count = OWN_CLASS_INDEX + 1;
    struct table taken = {0};
    for (size_t i = 0; i < inputs->traces.count && opened; i++) {
        struct trace *trace = inputs->traces.items[i];
        const char *shown = show_path(trace->path, inputs);
        trace->name = shown ? unique_name(&taken, shown, &inputs->arena) : NULL;
        opened = trace->name && take_in(inputs, trace);
    }
    table_free(&taken);
    inputs_keep_gaps(inputs, notices, first_notice);
    if (!opened || notices->failed || inputs->gaps.failed)
        return fail_memory(error);
    if (inputs->streams.count > MOST_STREAMS)
        return fail(error, SPUR_ELIMIT, "the input has %zu streams, past the limit of %d",
                    inputs->streams.count, MOST_STREAMS);
    /* Traces that are followed come and go, and their threads must stay who they are. */
    if (inputs->traces.count && !request->extents)
        find_kernels(inputs);
    for (size_t i = 0; i < inputs->traces.count && inputs->gaps.list.count; i++)
        inputs->traces.items[i]->has_all_begins = false;
    VECTOR_SORT(&inputs->streams, compare_for_merge);
    for (size_t i = 0; i < inputs->streams.count; i++)
        inputs->streams.items[i]->index = i;
    return true;
}

void inputs_check_clocks(const struct inputs *inputs, struct notices *notices)
{
    const struct stream *timed = NULL, *timeless = NULL, *stranger = NULL;
    for (size_t i = 0; i < inputs->streams.count; i++) {
        const struct stream *stream = inputs->streams.items[i];
        if (!stream->clock)
            timeless = timeless ? timeless : stream;
        else if (!timed)
            timed = stream;
        else if (!stranger && !clocks_are_lined_up(timed->clock, stream->clock))
            stranger = stream;
    }
    if (stranger)
        notices_warn(notices,
                     "%s: its clock has no origin in common with that of %s, so the merged order "
                     "may be wrong; line them up with --shift INPUT=TIME, or accept it with "
                     "--clock-force-correlate",
                     stranger->path, timed->path);
    if (timed && timeless)
        notices_warn(notices, "%s: it has no clock, so its events come before all that have a time",
                     timeless->path);
}

void inputs_check_files(const struct inputs *inputs, struct notices *notices)
{
    for (size_t i = 0; i < inputs->traces.count; i++)
        for (size_t j = 0; j < inputs->traces.items[i]->file_count; j++) {
            const struct data_file *file = &inputs->traces.items[i]->files[j];
            struct stat status;
            if (stat(file->path, &status) < 0)
                notices_warn(notices, "%s: the file was deleted or moved while it was being read",
                             file->path);
            else if ((uint64_t)status.st_size > file->size_bytes)
                notices_warn(
                    notices,
                    "%s: byte %" PRIu64
                    ": the file grew while it was being read, and the new part was left out",
                    file->path, file->size_bytes);
        }
}

/* Widens the range by the events of one part, or by just its first. */
static bool measure_part(const struct stream *stream, size_t part, bool first_only,
                         struct batch *batch, struct time_range *range)
{
    struct scanner *scanner = stream->open(
        stream,
        &(struct scan_request){.first_part = part, .end_part = part + 1, .range = ALL_TIME});
    if (!scanner)
        return false;
    enum scan_status status;
    do {
        batch_clear(batch);
        status = scanner->read(scanner, batch);
        for (uint32_t i = 0; i < batch->count; i++) {
            if (!batch->events[i].class || event_is_unstamped(&batch->events[i]))
                continue;
            if (range->begin_ns == SPUR_NO_TIME)
                range->begin_ns = batch->events[i].time_ns;
            range->end_ns = MAX(range->end_ns, batch->events[i].time_ns);
        }
    } while (status == SCAN_BATCH && !(first_only && range->begin_ns != SPUR_NO_TIME));
    scanner->close(scanner);
    return status != SCAN_FAILED;
}

/* Leaves SPUR_NO_TIME if the stream has no event. */
static bool find_first_event(const struct stream *stream, struct batch *batch, int64_t *time_ns)
{
    struct time_range found = {SPUR_NO_TIME, SPUR_NO_TIME};
    for (size_t part = 0; part < stream->part_count && found.begin_ns == SPUR_NO_TIME; part++)
        if (!measure_part(stream, part, true, batch, &found))
            return false;
    *time_ns = found.begin_ns;
    return true;
}

static bool measure(struct stream *stream, bool with_end, struct batch *batch)
{
    struct time_range *known = &stream->range;
    if (known->begin_ns == SPUR_NO_TIME && !find_first_event(stream, batch, &known->begin_ns))
        return false;
    for (size_t part = stream->part_count; with_end && part > 0 && known->end_ns == SPUR_NO_TIME;)
        if (!measure_part(stream, --part, false, batch, known))
            return false;
    if (with_end && known->end_ns == SPUR_NO_TIME)
        known->end_ns = known->begin_ns;
    return true;
}

bool inputs_measure(struct inputs *inputs, bool with_ends)
{
    struct batch *batch = batch_new(USUAL_WINDOW_BYTES);
    bool measured = batch != NULL;
    for (size_t i = 0; i < inputs->streams.count && measured; i++)
        if (inputs->streams.items[i]->clock)
            measured = measure(inputs->streams.items[i], with_ends, batch);
    batch_free(batch);
    return measured;
}

bool inputs_find_start(struct inputs *inputs, int64_t *start_ns)
{
    struct batch *batch = batch_new(SMALLEST_WINDOW_BYTES);
    bool is_found = batch && inputs_measure(inputs, false);
    *start_ns = SPUR_NO_TIME;
    for (size_t i = 0; i < inputs->streams.count && is_found; i++) {
        const struct stream *stream = inputs->streams.items[i];
        int64_t first_ns = stream->range.begin_ns;
        if (stream->may_begin_early && (*start_ns == SPUR_NO_TIME || first_ns < *start_ns))
            is_found = find_first_event(stream, batch, &first_ns);
        if (first_ns != SPUR_NO_TIME && (*start_ns == SPUR_NO_TIME || first_ns < *start_ns))
            *start_ns = first_ns;
    }
    if (*start_ns == SPUR_NO_TIME)
        *start_ns = streams_range(inputs->streams.items, inputs->streams.count).begin_ns;
    batch_free(batch);
    return is_found;
}

struct time_range streams_range(struct stream *const *streams, size_t count)
{
    struct time_range all = {SPUR_NO_TIME, SPUR_NO_TIME};
    for (size_t i = 0; i < count; i++) {
        struct time_range range = streams[i]->range;
        if (range.begin_ns != SPUR_NO_TIME &&
            (all.begin_ns == SPUR_NO_TIME || range.begin_ns < all.begin_ns))
            all.begin_ns = range.begin_ns;
        all.end_ns = MAX(all.end_ns, range.end_ns);
    }
    return all;
}

void inputs_close(struct inputs *inputs)
{
    for (size_t i = 0; i < inputs->traces.count; i++) {
        module_map_free(inputs->traces.items[i]->modules);
        inputs->traces.items[i]->close(inputs->traces.items[i]);
    }
    VECTOR_FREE(&inputs->traces);
    VECTOR_FREE(&inputs->streams);
    notices_free(&inputs->gaps);
    unpacking_free(&inputs->unpacking);
    arena_free(&inputs->arena);
}
