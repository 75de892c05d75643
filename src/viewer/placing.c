#include "viewer/placing.h"

#include <inttypes.h>
#include <stdio.h>

#define NO_THREAD INT64_MIN

enum {
    DURATION_PLACE = OWNER_SUBSTREAM + 1
};

struct placed_class {
    int32_t name;
    bool has_own_thread;
    const struct event_class *decoder; /* NULL if nothing needs decoding */
    struct place places[DURATION_PLACE + 1];
};

static const void *compile_class(void *context, const struct event_class *class,
                                 struct arena *arena)
{
    struct placing *placing = context;
    struct placed_class *compiled = ARENA_NEW(arena, struct placed_class);
    if (!compiled || (compiled->name = roster_name(placing->roster, class->name ? class->name : "",
                                                   LONGEST_NAME)) == NO_NUMBER)
        return NULL;
    struct place *places = compiled->places, thread = place_of_owner(class, OWNER_THREAD);
    for (enum owner_part part = 0; part <= OWNER_SUBSTREAM && thread.type; part++)
        places[part] = part == OWNER_PROCESS && class->trace->has_kernel_events
                           ? (struct place){0}
                           : place_of_owner(class, part);
    places[DURATION_PLACE] = place_of_extra(class->duration_end, SPUR_KIND_UNSIGNED);
    compiled->has_own_thread = thread.in_packet || thread.index + 1 != class->thread_end;
    if (!thread.type && !class->duration_end)
        return compiled;
    return (compiled->decoder = class_narrow(class, places, COUNT_OF(compiled->places), arena))
               ? compiled
               : NULL;
}

bool placing_init(struct placing *placing, const struct inputs *inputs, struct roster *roster)
{
    *placing = (struct placing){.inputs = inputs, .roster = roster};
    return class_cache_init(&placing->classes, inputs->class_index_count, compile_class, placing);
}

static void put_value(struct buffer *label, const char *before, const struct spur_value *value)
{
    if (value && value->kind == SPUR_KIND_STRING && value->count)
        buffer_printf(label, "%s%.*s", before, (int)MIN(value->count, (uint32_t)LABEL_BYTES),
                      value->as.text);
    else if (value && (value->kind == SPUR_KIND_SIGNED || value->kind == SPUR_KIND_UNSIGNED))
        buffer_printf(label, value->kind == SPUR_KIND_SIGNED ? "%s%" PRId64 : "%s%" PRIu64, before,
                      value->as.u64);
}

static void put_thread_label(struct buffer *label, const struct event *event, bool has_substream)
{
    struct decoding decoding = {0};
    const struct spur_value *parts[OWNER_PARTS] = {0};
    bool is_decoded = decoding_run_as(&decoding, event->class, event, NULL);
    for (enum owner_part part = 0; part < OWNER_PARTS && is_decoded; part++)
        parts[part] = place_value(place_of_owner(event->class, part), event->packet->context,
                                  decoding.values);
    size_t size = label->size;
    put_value(label, "", parts[OWNER_THREAD_NAME]);
    put_value(label, label->size > size ? " " : NAMELESS_THREAD, parts[OWNER_THREAD]);
    put_value(label, " / ", has_substream ? parts[OWNER_SUBSTREAM] : NULL);
    decoding_free(&decoding);
}

/* Leaves out the directories that all names have at their start or end, such as "ust/uid/0". */
static void put_trace_label(struct buffer *label, const trace_list *traces, const char *name)
{
    size_t size = strlen(name), head = size, tail = size;
    for (size_t i = 0; i < traces->count; i++) {
        const char *other = traces->items[i]->name;
        size_t other_size = strlen(other), same = 0;
        while (same < head && name[same] == other[same])
            same++;
        head = same;
        for (same = 0;
             same < MIN(tail, other_size) && name[size - 1 - same] == other[other_size - 1 - same];)
            same++;
        tail = same;
    }
    while (head && name[head - 1] != '/')
        head--;
    while (tail && (name[size - tail] != '/' || size - tail <= head))
        tail--;
    buffer_printf(label, " (%.*s)", (int)(size - tail - head), name + head);
}

static COLD int32_t find_row(struct placing *placing, const struct recent_row *owner,
                             const struct event *event)
{
    const struct stream *stream = owner->stream;
    const trace_list *traces = &placing->inputs->traces;
    struct row_key key = {ROW_THREAD, 0, owner->process, owner->thread, owner->substream};
    if (owner->thread == NO_THREAD)
        key = (struct row_key){.kind = ROW_STREAM, .thread = (int64_t)stream->index};
    while (traces->items[key.trace] != stream->trace)
        key.trace++;
    struct buffer label = {0};
    if (owner->thread == NO_THREAD)
        buffer_puts(&label, stream->name);
    else
        put_thread_label(&label, event, owner->substream != 0);
    if (traces->count > 1)
        put_trace_label(&label, traces, stream->trace->name);
    buffer_append(&label, "", 1);
    int32_t row = label.failed ? NO_NUMBER : roster_row(placing->roster, &key, label.data);
    buffer_free(&label);
    return row;
}

static ALWAYS_INLINE int32_t row_of(struct placing *placing, struct placer *placer,
                                    struct recent_row owner, const struct event *event)
{
    uint64_t mix =
        (uint64_t)owner.thread + 64 * owner.stream->index + ((uint64_t)owner.substream << 16);
    struct recent_row *recent =
        &placer->recent[mix * UINT64_C(0x9E3779B97F4A7C15) >> (64 - RECENT_ROW_BITS)];
    if (LIKELY(recent->stream == owner.stream && recent->thread == owner.thread &&
               recent->process == owner.process && recent->substream == owner.substream))
        return recent->row;
    owner.row = find_row(placing, &owner, event);
    *recent = owner;
    return owner.row;
}

bool placing_place(struct placing *placing, struct placer *placer, const struct event *event,
                   struct placed *placed)
{
    struct probing *probing = &placer->probing;
    if (UNLIKELY(event->class->index == OWN_CLASS_INDEX))
        arena_reset(&probing->own_arena);
    const struct placed_class *class =
        class_cache_get(&placing->classes, event->class, &probing->own_arena);
    if (UNLIKELY(!class))
        return false;
    const struct recent_row in_stream = {event->packet->stream, 0, NO_THREAD, 0, 0};
    struct recent_row owner = in_stream;
    *placed = (struct placed){.name = class->name};
    if (class->decoder && decoding_run_as(&probing->decoding, class->decoder, event, NULL)) {
        const struct spur_value *values[DURATION_PLACE + 1];
        for (size_t i = 0; i < COUNT_OF(values); i++)
            values[i] =
                place_value(class->places[i], event->packet->context, probing->decoding.values);
        owner.process = owner_number(values[OWNER_PROCESS], 0);
        owner.thread = owner_number(values[OWNER_THREAD], NO_THREAD);
        owner.substream = owner_number(values[OWNER_SUBSTREAM], 0);
        placed->is_span = values[DURATION_PLACE] != NULL;
        placed->duration_ns = (uint64_t)owner_number(values[DURATION_PLACE], 0);
    }
    placed->row = placed->span_row = row_of(placing, placer, owner, event);
    if (!class->has_own_thread)
        placed->row = row_of(placing, placer, in_stream, event);
    return placed->row != NO_NUMBER && placed->span_row != NO_NUMBER;
}
