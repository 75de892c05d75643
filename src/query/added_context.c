#include "query/added_context.h"

#include "model/derivation.h"
#include "model/formless.h"
#include "model/tracks.h"

/* Above those of Linux and of a recording. */
#define FIRST_SPARE_NAMESPACE (UINT64_C(1) << 32)

enum addition {
    ADD_PROCESS,
    ADD_THREAD,
    ADD_NAMESPACE,
    ADD_THREAD_NAME,
    ADD_SPAN_ID,
    ADD_DOUBT,
    ADD_BY_NAME,
    ADD_CALL,
    ADD_CUT,
    ADD_SUBSTREAM,
    ADDITIONS,
};

static const struct member added_members[ADDITIONS] = {
    [ADD_PROCESS] = {"pid", &plain_types[SPUR_KIND_SIGNED]},
    [ADD_THREAD] = {"tid", &plain_types[SPUR_KIND_SIGNED]},
    [ADD_NAMESPACE] = {"pid_ns", &plain_types[SPUR_KIND_UNSIGNED]},
    [ADD_THREAD_NAME] = {"thread_name", &plain_types[SPUR_KIND_STRING]},
    [ADD_SPAN_ID] = {SPAN_ID_CONTEXT, &plain_types[SPUR_KIND_UNSIGNED]},
    [ADD_DOUBT] = {SPAN_DOUBT_CONTEXT, &plain_types[SPUR_KIND_UNSIGNED]},
    [ADD_BY_NAME] = {SPAN_BY_NAME_CONTEXT, &plain_types[SPUR_KIND_BOOL]},
    [ADD_CALL] = {SPAN_CALL_CONTEXT, &plain_types[SPUR_KIND_BOOL]},
    [ADD_CUT] = {SPAN_CUT_CONTEXT, &plain_types[SPUR_KIND_BOOL]},
    [ADD_SUBSTREAM] = {SUBSTREAM_CONTEXT, &plain_types[SPUR_KIND_UNSIGNED]},
};

struct class_facts {
    struct owner_places owner;
    bool is_known;
    bool has_span_id, has_cut;
    /* Writers keep one form for each index, so that goes to the first set of additions. */
    bool has_form;
    unsigned form;
    const char *name; /* likewise, of an unpaired record */
};

struct added_context {
    const struct sink_format *sink;
    struct track_table tracks;
    struct track_finder finder;
    bool tells_process;
    struct table namespaces;       /* by the index of a process's track */
    struct table taken_namespaces; /* with the number of a process */
    uint64_t next_spare_namespace;
    struct arena names;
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

bool added_context_needs_order(const struct sink_format *sink, const struct write_request *request)
{
    return (sink->merges_processes ||
            (!sink->keeps_owners &&
             traces_have_one_schedule(request->traces, request->trace_count))) &&
           (request->trace_count > 1 || (request->trace_count && request->traces[0]->kernel));
}

struct added_context *added_context_new(const struct sink_format *sink,
                                        const struct write_request *request)
{
    struct added_context *added =
        calloc(1, sizeof *added + (request->class_index_count + 1) * sizeof *added->classes);
    if (added) {
        added->sink = sink;
        added->tells_process = added_context_needs_order(sink, request);
        added->next_spare_namespace = FIRST_SPARE_NAMESPACE;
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
    arena_free(&added->names);
    table_free(&added->namespaces);
    table_free(&added->taken_namespaces);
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
    if (!facts->has_span_id && (!added->sink->has_durations || record->class->unpaired_end))
        add_number(added, ADD_SPAN_ID, (uint32_t)(added->first_span_id + number));
    if (record->class->is_system_call)
        add_number(added, ADD_CALL, true);
    if (record->passes_cut && !facts->has_cut)
        add_number(added, ADD_CUT, true);
    if (record->stands_alone)
        add_number(added, ADD_SUBSTREAM, FIRST_LONE_SUBSTREAM + added->first_span_id + number);
}

/* The first process to have a number and a namespace keeps them. NULL without memory. */
static const uint64_t *find_namespace(struct added_context *added, const struct track *process)
{
    void **known = table_slot_pair(&added->namespaces, process->index, 0);
    if (!known || *known)
        return known ? *known : NULL;
    uint64_t pid_ns = (uint64_t)process->instance;
    while (table_find_pair(&added->taken_namespaces, (uint64_t)process->number, pid_ns))
        pid_ns = added->next_spare_namespace++;
    if (!table_slot_pair(&added->taken_namespaces, (uint64_t)process->number, pid_ns))
        return NULL;
    return *known = arena_copy(&added->namespaces.keys, &pid_ns, sizeof pid_ns);
}

/* For an output in which only the context tells a thread's process. */
static bool add_process(struct added_context *added, const struct owner *owner,
                        const struct track *process, const struct track *paired,
                        bool tells_namespace)
{
    const uint64_t *pid_ns = find_namespace(added, process);
    if (!pid_ns)
        return false;
    added->form &= ~(1u << ADD_NAMESPACE);
    if (*pid_ns != (tells_namespace ? (uint64_t)owner->instance : 0))
        add_number(added, ADD_NAMESPACE, *pid_ns);
    int64_t number = (paired && paired->kind == TRACK_THREAD ? paired->process : process)->number;
    if (owner->stream->trace->kernel && number != NO_NUMBER_TOLD && owner->process <= 0)
        add_number(added, ADD_PROCESS, (uint64_t)number);
    return true;
}

static bool add_for_owner(struct added_context *added, const struct record *record,
                          const struct class_facts *facts)
{
    const struct place *parts = facts->owner.parts;
    const struct trace *trace = record->stream->trace;
    if (record->process_instance && !parts[OWNER_NAMESPACE].type)
        add_number(added, ADD_NAMESPACE, (uint64_t)record->process_instance);
    bool tells_name =
        trace->thread_note_count && !is_in_context(record->class, parts[OWNER_THREAD_NAME]);
    if (!tells_name && !added->tells_process)
        return true;
    struct packet packet = {record->stream, record->packet_context, record->process_instance, 0};
    struct owner owner = owner_of(&facts->owner, &packet, record->frame);
    struct track *track = tracks_find(&added->finder, &owner);
    if (!track ||
        (added->tells_process &&
         !add_process(added, &owner, track->process, record->track, parts[OWNER_NAMESPACE].type)))
        return false;
    const char *name =
        tells_name ? track_name_at(track_at(track, record->time_ns), record->time_ns) : NULL;
    if (name) {
        added->form |= 1u << ADD_THREAD_NAME;
        added->values[ADD_THREAD_NAME] = plain_value(SPUR_KIND_STRING);
        added->values[ADD_THREAD_NAME].count = (uint32_t)strlen(name);
        added->values[ADD_THREAD_NAME].as.text = name;
    }
    return true;
}

/* Gives a member of the copy's context the new value. Its own type may be too narrow for that. */
static bool replace(struct added_context *added, enum addition addition, struct place place,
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
    members[place.index - (scope == SCOPE_SPECIFIC_CONTEXT ? common_count : 0)].type =
        added_members[addition].type;
    values[place.index] = added->values[addition];
    type->members = members;
    class->scopes[scope] = type;
    if (place.in_packet)
        added->record.packet_context = values;
    return true;
}

/* The additions go after the specific context, and so move all the rest of the frame. */
static bool extend(struct added_context *added, const struct record *record,
                   const struct place *owner)
{
    struct event_class *class = &added->class;
    const struct place own[ADDITIONS] = {[ADD_PROCESS] = owner[OWNER_PROCESS],
                                         [ADD_NAMESPACE] = owner[OWNER_NAMESPACE],
                                         [ADD_SUBSTREAM] = owner[OWNER_SUBSTREAM]};
    uint32_t own_count = scope_size(class, SCOPE_SPECIFIC_CONTEXT), at = context_size(class);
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
        if (!(added->form >> addition & 1) || is_in_context(record->class, own[addition]))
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
                         &class->annex_end,    &class->thread_name_end, &class->first_end_field,
                         &class->unpaired_end};
    for (size_t i = 0; i < COUNT_OF(moved); i++)
        *moved[i] += *moved[i] ? count : 0;
    class->frame_size += count;
    added->record.frame = frame;
    for (enum addition addition = 0; addition < ADDITIONS; addition++)
        if (added->form >> addition & 1 && is_in_context(record->class, own[addition]) &&
            !replace(added, addition, own[addition], frame))
            return false;
    return true;
}

/* It becomes a record of its span, as those that have paired do. */
static bool name_unpaired(struct added_context *added, const struct spur_value *parts)
{
    enum phase phase = (enum phase)parts[UNPAIRED_PHASE].as.u64;
    added->class.annotations.phase = phase;
    return (added->class.name = arena_printf(&added->arena, "%s_%s", parts[UNPAIRED_NAME].as.text,
                                             phase_name(phase)));
}

const struct record *added_context_apply(struct added_context *added, const struct record *record,
                                         uint64_t number)
{
    const struct event_class *class = record->class;
    const struct trace *trace = record->stream->trace;
    bool adds_owner =
        !added->sink->keeps_owners &&
        (trace->has_process_instances || trace->thread_note_count || added->tells_process);
    bool is_split_or_folded =
        class->duration_end && (!added->sink->has_durations || class->is_derived);
    const struct spur_value *unpaired =
        class->unpaired_end ? record->frame + class->unpaired_end - UNPAIRED_PARTS : NULL;
    bool gets_tag = class->annotations.phase && added->sink->has_tags && !unpaired;
    if (!adds_owner && !is_split_or_folded && !unpaired && !gets_tag)
        return record;
    struct class_facts *facts = &added->classes[class->index];
    if (!facts->is_known)
        *facts = (struct class_facts){
            .owner = owner_places_of(class),
            .is_known = class->index != OWN_CLASS_INDEX,
            .has_span_id = place_of_name(class, IN_CONTEXT, SPAN_ID_CONTEXT, 0).type != NULL,
            .has_cut = place_of_name(class, IN_CONTEXT, SPAN_CUT_CONTEXT, 0).type != NULL};
    added->form = 0;
    if (is_split_or_folded || unpaired)
        add_for_span(added, record, facts, number);
    if (unpaired && unpaired[UNPAIRED_DOUBT].kind != SPUR_KIND_NULL)
        add_number(added, ADD_DOUBT, unpaired[UNPAIRED_DOUBT].as.u64);
    if (gets_tag && !facts->has_span_id)
        add_number(added, ADD_BY_NAME, true);
    if (adds_owner && !add_for_owner(added, record, facts))
        return NULL;
    added->class = *class;
    arena_reset(&added->arena);
    if (unpaired && !name_unpaired(added, unpaired))
        return NULL;
    if (!facts->has_form) {
        facts->form = added->form;
        facts->name = unpaired && facts->is_known
                          ? arena_printf(&added->names, "%s", added->class.name)
                          : NULL;
    }
    facts->has_form = true;
    if (facts->form != added->form ||
        (unpaired && (!facts->name || strcmp(facts->name, added->class.name) != 0)))
        added->class.index = OWN_CLASS_INDEX;
    added->record = *record;
    added->record.class = &added->class;
    return !added->form || extend(added, record, facts->owner.parts) ? &added->record : NULL;
}
