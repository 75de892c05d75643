#include "columns/plans.h"

bool class_has_built_in(const struct event_class *class, enum built_in built_in)
{
    switch (built_in) {
    case BUILT_IN_LEVEL:
        return class->level != NO_LEVEL;
    case BUILT_IN_DURATION:
        return class->duration_end;
    case BUILT_IN_MESSAGE:
        return class->message_end;
    case BUILT_IN_PHASE:
        return class->annotations.phase != PHASE_WHOLE;
    case BUILT_IN_SOURCE:
        return class->annotations.file || class->annotations.function;
    default:
        return true;
    }
}

/* Exactly by its name, as the schema has merged it. */
static struct place find_member(const struct event_class *class, const struct heading *heading)
{
    uint32_t namesakes = heading->node->namesake, first = 0;
    for (enum scope scope = 0; scope <= SCOPE_COUNT; scope++) {
        const struct spur_type *type =
            scope < SCOPE_COUNT ? class->scopes[scope] : class->end_fields;
        enum built_in structure = scope < SCOPE_PAYLOAD    ? BUILT_IN_CONTEXT
                                  : scope == SCOPE_PAYLOAD ? BUILT_IN_FIELDS
                                                           : BUILT_IN_END_FIELDS;
        first = scope == SCOPE_COUNT ? class->first_end_field : first;
        for (uint32_t i = 0; type && structure == heading->built_in && i < type->member_count; i++)
            if (strcmp(member_name(&type->members[i]), heading->node->name) == 0 &&
                namesakes-- == 0)
                return (struct place){type->members[i].type, first + i,
                                      scope == SCOPE_PACKET_CONTEXT};
        first += type && scope != SCOPE_PACKET_CONTEXT ? type->member_count : 0;
    }
    return (struct place){0};
}

static struct place place_of_built_in(const struct event_class *class, enum built_in built_in)
{
    switch (built_in) {
    case BUILT_IN_DURATION:
        return place_of_extra(class->duration_end, SPUR_KIND_UNSIGNED);
    case BUILT_IN_MESSAGE:
        return place_of_extra(class->message_end, SPUR_KIND_STRING);
    case BUILT_IN_PROCESS:
        return place_of_owner(class, OWNER_PROCESS);
    case BUILT_IN_THREAD:
        return place_of_owner(class, OWNER_THREAD);
    case BUILT_IN_CPU:
        return place_of_owner(class, OWNER_CPU);
    default:
        return (struct place){0};
    }
}

static bool is_told_by_standing(const struct event_class *class, enum built_in built_in,
                                bool is_of_spans)
{
    if (built_in == BUILT_IN_PROCESS || built_in == BUILT_IN_THREAD)
        return is_of_spans || class->is_derived;
    return built_in == BUILT_IN_THREAD_NAME || built_in == BUILT_IN_END_THREAD ||
           built_in == BUILT_IN_TASK || (is_of_spans && built_in == BUILT_IN_NAME);
}

static bool compile_row(const struct tables *tables, const struct event_class *class,
                        const struct event_table *table, struct row_plan *plan, struct arena *arena)
{
    VECTOR(struct row_source) sources = {0};
    VECTOR(struct place) places = {0};
    bool sound = true, is_of_spans = table->number == SPAN_TABLE;
    size_t member_count = 0;
    for (uint32_t i = 0; sound && i < table->heading_count; i++) {
        const struct heading *heading = &table->headings[i];
        enum built_in built_in = heading->built_in;
        bool is_member = built_in >= BUILT_IN_CONTEXT,
             is_of_standing = is_told_by_standing(class, built_in, is_of_spans);
        struct place place = is_member        ? find_member(class, heading)
                             : is_of_standing ? (struct place){0}
                                              : place_of_built_in(class, built_in);
        if (is_member ? !place.type : !class_has_built_in(class, built_in))
            continue;
        member_count += is_member;
        plan->needs_standings |= is_of_standing;
        sound = VECTOR_PUSH(&sources, (struct row_source){i, is_member ? NO_BUILT_IN : built_in,
                                                          is_of_standing}) &&
                VECTOR_PUSH(&places, place);
    }
    for (enum scope scope = 0; scope < SCOPE_COUNT; scope++)
        member_count -= scope_size(class, scope);
    plan->table = table;
    plan->is_misfit = !table->headings || (!tables->form.is_flat && !is_of_spans && member_count);
    plan->source_count = places.count;
    sound =
        sound &&
        (plan->sources = arena_copy(arena, sources.items, places.count * sizeof *plan->sources)) &&
        (plan->places = arena_copy(arena, places.items, places.count * sizeof *plan->places)) &&
        (plan->decoder = class_narrow(class, places.items, places.count, arena));
    VECTOR_FREE(&sources);
    VECTOR_FREE(&places);
    return sound;
}

/* NULL stays NULL. */
static bool keep_text(struct tables *tables, const char **text)
{
    return !*text || (*text = tracks_keep_text(&tables->finder, *text, strlen(*text)));
}

const struct class_plan *plan_compile_rows(struct tables *tables, const struct event_class *class,
                                           const struct event_table *table, struct arena *arena)
{
    struct class_plan *plan = ARENA_NEW(arena, struct class_plan);
    if (!plan || !table)
        return plan;
    const struct event_table *spans = tables->list.items[SPAN_TABLE];
    const char *source_code = annotations_place(&class->annotations, arena);
    struct standing_places standing = plan->standing_places = standing_places_of(class);
    struct place places[OWNER_PARTS + 1] = {[OWNER_PARTS] = standing.duration};
    memcpy(places, standing.owner.parts, sizeof standing.owner.parts);
    plan->name = class->name ? class->name : "";
    plan->process = trace_process(class->trace) < 0 ? NO_NUMBER_TOLD : trace_process(class->trace);
    bool sound = (source_code || !class_has_built_in(class, BUILT_IN_SOURCE)) &&
                 keep_text(tables, &source_code) && keep_text(tables, &plan->name) &&
                 (plan->standing_decoder = class_narrow(class, places, COUNT_OF(places), arena)) &&
                 compile_row(tables, class, table, &plan->of_event, arena) &&
                 compile_row(tables, class, spans, &plan->of_span, arena);
    plan->source_code = source_code;
    return sound ? plan : NULL;
}
