#include "query/added_context.h"

#include "model/formless.h"
#include "model/tracks.h"

/* Far from the numbers that programs give their tasks. */
#define FIRST_LONE_SUBSTREAM (UINT64_C(1) << 52)

enum addition {
    ADD_PROCESS,
    ADD_THREAD,
    ADD_NAMESPACE,
    ADD_THREAD_NAME,
    ADD_SPAN_ID,
    ADD_SUBSTREAM,
    ADDITIONS,
};

static const struct member added_members[ADDITIONS] = {
    [ADD_PROCESS] = {"pid", &plain_types[SPUR_KIND_SIGNED]},
    [ADD_THREAD] = {"tid", &plain_types[SPUR_KIND_SIGNED]},
    [ADD_NAMESPACE] = {"pid_ns", &plain_types[SPUR_KIND_UNSIGNED]},
    [ADD_THREAD_NAME] = {"thread_name", &plain_types[SPUR_KIND_STRING]},
    [ADD_SPAN_ID] = {SPAN_ID_CONTEXT, &plain_types[SPUR_KIND_UNSIGNED]},
    [ADD_SUBSTREAM] = {"substream_id", &plain_types[SPUR_KIND_UNSIGNED]},
};

struct class_facts {
    struct owner_places owner;
    bool is_known;
    bool has_span_id;
    /* Writers keep one form for each index, so that goes to the first set of additions. */
    bool has_form;
    unsigned form;
};

struct added_context {
    const struct sink_format *sink;
    struct track_table tracks;
    struct track_finder finder;
    uint32_t first_span_id;
    /* Of the latest record. */
    unsigned form; /* a bit for each of the values that it has */
    struct spur_value values[ADDITIONS];
    struct arena arena;
    struct record record;
    struct event_class class;
    struct class_facts classes[]; /* by index */
};

/* A cut of an earlier conversion has lone records, whose numbers must not be met again. */
static uint32_t choose_first_span_id(const struct write_request *request)
{
    uint64_t mix = 0;
    for (size_t i = 0; i < request->trace_count; i++)
        for (size_t j = 0; j < request->traces[i]->stream_count; j++)
            mix = hash_word(mix + request->traces[i]->streams[j]->size_bytes);
    return (uint32_t)mix;
}

struct added_context *added_context_new(const struct sink_format *sink,
                                        const struct write_request *request)
{
    struct added_context *added =
        calloc(1, sizeof *added + (request->class_index_count + 1) * sizeof *added->classes);
    if (added) {
        added->sink = sink;
        added->finder.table = &added->tracks;
        added->first_span_id = choose_first_span_id(request);
    }
    return added;
}

void added_context_free(struct added_context *added)
{
    if (!added)
        return;
    track_finder_free(&added->finder);
    track_table_free(&added->tracks);
    arena_free(&added->arena);
    free(added);
}

static uint32_t context_size(const struct event_class *class)
{
    return scope_size(class, SCOPE_COMMON_CONTEXT) + scope_size(class, SCOPE_SPECIFIC_CONTEXT);
}

static bool is_in_context(const struct event_class *class, struct place place)
{
    return place.type && (place.in_packet || place.index < context_size(class));
}

static void add_number(struct added_context *added, enum addition addition, uint64_t number)
{
    added->form |= 1u << addition;
    added->values[addition] = plain_value(added_members[addition].type->kind);
    added->values[addition].as.u64 = number;
}

/* An end has only the context, and a thread that switches told would be told anew for it. */
static void move_to_context(struct added_context *added, enum addition addition,
                            const struct record *record, struct place place)
{
    int64_t number =
        owner_number(place_value(place, record->packet_context, record->frame), NO_NUMBER_TOLD);
    if (number != NO_NUMBER_TOLD && !is_in_context(record->class, place))
        add_number(added, addition, (uint64_t)number);
}

static void add_for_span(struct added_context *added, const struct record *record,
                         const struct class_facts *facts, uint64_t number)
{
    move_to_context(added, ADD_PROCESS, record, facts->owner.parts[OWNER_PROCESS]);
    move_to_context(added, ADD_THREAD, record, facts->owner.parts[OWNER_THREAD]);
    if (!facts->has_span_id && !added->sink->has_durations)
        add_number(added, ADD_SPAN_ID, (uint32_t)(added->first_span_id + number));
    /* As a task of its own, it takes no time from the spans of its thread. */
    if (record->stands_alone)
        add_number(added, ADD_SUBSTREAM, FIRST_LONE_SUBSTREAM + added->first_span_id + number);
}

static bool add_for_owner(struct added_context *added, const struct record *record,
                          const struct class_facts *facts)
{
    const struct place *parts = facts->owner.parts;
    if (record->process_instance && !parts[OWNER_NAMESPACE].type)
        add_number(added, ADD_NAMESPACE, (uint64_t)record->process_instance);
    if (!record->stream->trace->thread_note_count ||
        is_in_context(record->class, parts[OWNER_THREAD_NAME]))
        return true;
    struct packet packet = {record->stream, record->packet_context, record->process_instance, 0};
    struct owner owner = owner_of(&facts->owner, &packet, record->frame);
    struct track *track = tracks_find(&added->finder, &owner);
    const char *name =
        track ? track_name_at(track_at(track, record->time_ns), record->time_ns) : NULL;
    if (name) {
        added->form |= 1u << ADD_THREAD_NAME;
        added->values[ADD_THREAD_NAME] = plain_value(SPUR_KIND_STRING);
        added->values[ADD_THREAD_NAME].count = (uint32_t)strlen(name);
        added->values[ADD_THREAD_NAME].as.text = name;
    }
    return track;
}

/* Gives the copy's substream the new value. Its own type may be too narrow for that. */
static bool replace_substream(struct added_context *added, struct place place,
                              struct spur_value *frame)
{
    struct event_class *class = &added->class;
    uint32_t common_count = scope_size(class, SCOPE_COMMON_CONTEXT);
    enum scope scope = place.in_packet              ? SCOPE_PACKET_CONTEXT
                       : place.index < common_count ? SCOPE_COMMON_CONTEXT
                                                    : SCOPE_SPECIFIC_CONTEXT;
    const struct spur_type *old = class->scopes[scope];
    struct spur_type *type = arena_copy(&added->arena, old, sizeof *old);
    struct member *members =
        arena_copy(&added->arena, old->members, old->member_count * sizeof *members);
    struct spur_value *values = place.in_packet
                                    ? arena_copy(&added->arena, added->record.packet_context,
                                                 old->member_count * sizeof *values)
                                    : frame;
    if (!type || !members || !values)
        return false;
    members[place.index - (scope == SCOPE_SPECIFIC_CONTEXT ? common_count : 0)] =
        added_members[ADD_SUBSTREAM];
    values[place.index] = added->values[ADD_SUBSTREAM];
    type->members = members;
    class->scopes[scope] = type;
    if (place.in_packet)
        added->record.packet_context = values;
    return true;
}

/* The additions go after the specific context, and so move all the rest of the frame. */
static bool extend(struct added_context *added, const struct record *record, struct place substream)
{
    struct event_class *class = &added->class;
    bool replaces = added->form & 1u << ADD_SUBSTREAM && substream.type;
    uint32_t own_count = scope_size(class, SCOPE_SPECIFIC_CONTEXT), at = context_size(class);
    arena_reset(&added->arena);
    struct spur_type *type = ARENA_NEW(&added->arena, struct spur_type);
    struct member *members = arena_take(&added->arena, (own_count + ADDITIONS) * sizeof *members);
    struct spur_value *frame =
        arena_take(&added->arena, (class->frame_size + ADDITIONS) * sizeof *frame);
    if (!type || !members || !frame)
        return false;
    for (uint32_t i = 0; i < own_count; i++)
        members[i] = class->scopes[SCOPE_SPECIFIC_CONTEXT]->members[i];
    uint32_t count = 0;
    for (enum addition addition = 0; addition < ADDITIONS; addition++) {
        if (!(added->form >> addition & 1) || (addition == ADD_SUBSTREAM && replaces))
            continue;
        members[own_count + count] = added_members[addition];
        frame[at + count++] = added->values[addition];
    }
    for (uint32_t i = 0; i < class->frame_size; i++)
        frame[i < at ? i : i + count] = record->frame[i];
    *type = (struct spur_type){
        .kind = SPUR_KIND_STRUCT, .member_count = own_count + count, .members = members};
    if (count)
        class->scopes[SCOPE_SPECIFIC_CONTEXT] = type;
    uint32_t *moved[] = {&class->duration_end, &class->message_end,     &class->thread_end,
                         &class->annex_end,    &class->thread_name_end, &class->first_end_field};
    for (size_t i = 0; i < COUNT_OF(moved); i++)
        *moved[i] += *moved[i] ? count : 0;
    class->frame_size += count;
    added->record.frame = frame;
    return !replaces || replace_substream(added, substream, frame);
}

const struct record *added_context_apply(struct added_context *added, const struct record *record,
                                         uint64_t number)
{
    const struct event_class *class = record->class;
    const struct trace *trace = record->stream->trace;
    bool adds_owner =
        !added->sink->keeps_owners && (trace->has_process_instances || trace->thread_note_count);
    bool is_split_or_folded =
        class->duration_end && (!added->sink->has_durations || class->is_derived);
    if (!adds_owner && !is_split_or_folded)
        return record;
    struct class_facts *facts = &added->classes[class->index];
    if (!facts->is_known)
        *facts = (struct class_facts){
            .owner = owner_places_of(class),
            .is_known = class->index != OWN_CLASS_INDEX,
            .has_span_id = place_of_name(class, IN_CONTEXT, SPAN_ID_CONTEXT, 0).type != NULL};
    added->form = 0;
    if (is_split_or_folded)
        add_for_span(added, record, facts, number);
    if (adds_owner && !add_for_owner(added, record, facts))
        return NULL;
    if (!facts->has_form)
        facts->form = added->form;
    facts->has_form = true;
    added->class = *class;
    added->class.index = facts->form == added->form ? class->index : OWN_CLASS_INDEX;
    added->record = *record;
    added->record.class = &added->class;
    return !added->form || extend(added, record, facts->owner.parts[OWNER_SUBSTREAM])
               ? &added->record
               : NULL;
}
