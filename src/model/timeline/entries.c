#include "model/timeline/entries.h"
#include "model/coverage.h"

#include "model/limits.h"
#include <math.h>

#include "model/decoding.h"
#include "model/formless.h"
#include "model/place.h"
#include "model/spelling.h"

/* Positions are among the values of decoding_run_whole. */
struct argument_plan {
    uint32_t *positions; /* of the arguments that vary, which come first */
    uint32_t position_count;
    struct spur_value constants[4];
    uint32_t constant_count;
    const void *compiled;
};

struct plan {
    struct standing_places places;
    const struct meaning *scheduling; /* NULL unless it is a switch or a wake-up */
    uint32_t first_field;
    /* A task's row tells neither its thread nor which task it is, so its events say more. */
    struct argument_plan of_thread, of_task;
    struct counter_field {
        uint32_t field;
        bool takes_integers;
    } * counters;
    uint32_t counter_count;
};

struct entry_printer {
    struct printer printer;
    struct timeline *timeline;
    struct decoding decoding;
    struct track_finder finder;
    struct arena own_arena;
    VECTOR(const struct spur_value *) values;
};

static bool is_letter(char character)
{
    return (character | 0x20) >= 'a' && (character | 0x20) <= 'z';
}

/* The list ends with NULL. */
static bool has_word(const char *name, const char *const *words)
{
    for (size_t size = 0; *name; name += size ? size : 1) {
        for (size = 0; is_letter(name[size]);)
            size++;
        for (const char *const *word = words; *word; word++)
            if (spells_word(name, size, *word))
                return true;
    }
    return false;
}

/* A class that declares its counters has no others. */
static bool find_declared_counters(struct plan *plan, const struct event_class *class)
{
    for (uint32_t i = 0; i < MIN(scope_size(class, SCOPE_PAYLOAD), (uint32_t)LIMIT_MEANT_MEMBERS);
         i++)
        if (annotations_mean(&class->annotations, i, "counter"))
            plan->counters[plan->counter_count++] = (struct counter_field){i, true};
    return plan->counter_count;
}

/* Most integers are identifiers, so only a name can say that one is a measurement. */
static void find_counters(struct plan *plan, const struct event_class *class)
{
    static const char *const of_events[] = {"counter", "counters", "gauge",
                                            "metric",  "metrics",  NULL};
    static const char *const of_identifiers[] = {"id", "pid", "tid", "cpu", "fd", NULL};
    static const char *const of_fields[] = {"value", "counter", "gauge", "depth", "usage", NULL};
    bool is_metric =
        class->annotations.is_counter || (class->name && has_word(class->name, of_events));
    for (uint32_t i = 0; i < scope_size(class, SCOPE_PAYLOAD); i++) {
        const struct member *member = &class->scopes[SCOPE_PAYLOAD]->members[i];
        const struct spur_type *type = member->type;
        bool is_integer = (type->kind == SPUR_KIND_UNSIGNED || type->kind == SPUR_KIND_SIGNED) &&
                          type->base == 10 && !type->labels && type->flavor == FLAVOR_PLAIN;
        bool takes_integers = member->name[0] != '_' && !has_word(member->name, of_identifiers) &&
                              (is_metric || has_word(member->name, of_fields));
        if (type->kind == SPUR_KIND_FLOAT || type->flavor == FLAVOR_ANY ||
            (is_integer && takes_integers))
            plan->counters[plan->counter_count++] = (struct counter_field){i, takes_integers};
    }
}

static bool is_owner(const struct plan *plan, const struct event_class *class, uint32_t position,
                     enum owner_part part)
{
    struct place place = plan->places.owner.parts[part];
    return place.type &&
           position ==
               place.index + (place.in_packet ? 0 : scope_size(class, SCOPE_PACKET_CONTEXT));
}

/* What the row tells needs no repeating. */
static bool is_told_by_row(const struct plan *plan, const struct event_class *class,
                           const struct member *member, uint32_t position, bool is_of_task)
{
    if (is_owner(plan, class, position, OWNER_THREAD_NAME))
        return plan->places.owner.parts[OWNER_THREAD].type != NULL;
    bool is_told = is_owner(plan, class, position, OWNER_PROCESS) ||
                   (!is_of_task && (is_owner(plan, class, position, OWNER_THREAD) ||
                                    is_owner(plan, class, position, OWNER_SUBSTREAM)));
    return is_told &&
           (member->type->kind == SPUR_KIND_UNSIGNED || member->type->kind == SPUR_KIND_SIGNED);
}

/* Whether a field of that name would be read back as something else. */
static bool is_reserved(const char *name)
{
    static const char *const prefixes[] = {CONTEXT_PREFIX, EVENT_PREFIX, FIELD_PREFIX};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

/* False without memory. */
static bool plan_arguments(struct timeline *timeline, struct plan *plan,
                           const struct event_class *class, const struct spur_type *context,
                           bool is_of_task, struct arena *arena)
{
    struct argument_plan *list = is_of_task ? &plan->of_task : &plan->of_thread;
    size_t room =
        plan->first_field + scope_size(class, SCOPE_PAYLOAD) + 1 + COUNT_OF(list->constants);
    struct member *members = ARENA_ARRAY(arena, struct member, room), *next = members;
    if (!members || !(list->positions = ARENA_ARRAY(arena, uint32_t, room)))
        return false;
    for (uint32_t i = 0; i < scope_size(class, SCOPE_PAYLOAD); i++) {
        list->positions[list->position_count++] = plan->first_field + i;
        *next = class->scopes[SCOPE_PAYLOAD]->members[i];
        if (is_reserved(next->name) &&
            !(next->name = arena_printf(arena, FIELD_PREFIX "%s", next->name)))
            return false;
        next++;
    }
    for (uint32_t i = 0; i < context->member_count; i++) {
        const struct member *member = &context->members[i];
        if (is_told_by_row(plan, class, member, i, is_of_task) ||
            strcmp(member->name, SPAN_ID_CONTEXT) == 0)
            continue;
        list->positions[list->position_count++] = i;
        *next =
            (struct member){arena_printf(arena, CONTEXT_PREFIX "%s", member->name), member->type};
        if (!next++->name)
            return false;
    }
    if (class->message_end) {
        list->positions[list->position_count++] =
            scope_size(class, SCOPE_PACKET_CONTEXT) + class->message_end - 1;
        *next++ = (struct member){MESSAGE_ARGUMENT, &plain_types[SPUR_KIND_STRING]};
    }
    if (class->level != NO_LEVEL) {
        *next = (struct member){LEVEL_ARGUMENT, &plain_types[SPUR_KIND_UNSIGNED]};
        list->constants[list->constant_count++] = (struct spur_value){
            SPUR_KIND_UNSIGNED, 0, next++->type, {.u64 = (uint64_t)syslog_level(class)}};
    }
    if (class->is_system_call) {
        *next = (struct member){CONTEXT_PREFIX SPAN_CALL_CONTEXT, &plain_types[SPUR_KIND_BOOL]};
        list->constants[list->constant_count++] =
            (struct spur_value){SPUR_KIND_BOOL, 0, next++->type, {.u64 = true}};
    }
    /* A switch is no system call, so this needs no more room. */
    int64_t command = class->is_system_call ? 0 : coverage_command_of_class(class);
    if (command) {
        *next = (struct member){FOLLOWED_ARGUMENT, &plain_types[SPUR_KIND_SIGNED]};
        list->constants[list->constant_count++] =
            (struct spur_value){SPUR_KIND_SIGNED, 0, next++->type, {.i64 = command}};
    }
    const struct {
        const char *name, *text;
    } texts[] = {{SOURCE_ARGUMENT, annotations_place(&class->annotations, arena)},
                 {PHASE_ARGUMENT, phase_name(class->annotations.phase)}};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        /* The copy may be read past its end. */
        const char *text =
            texts[i].text ? arena_string(arena, texts[i].text, strlen(texts[i].text)) : NULL;
        if (texts[i].text && !text)
            return false;
        if (!text)
            continue;
        *next = (struct member){texts[i].name, &plain_types[SPUR_KIND_STRING]};
        list->constants[list->constant_count++] = (struct spur_value){
            SPUR_KIND_STRING, (uint32_t)strlen(text), next++->type, {.text = text}};
    }
    list->compiled =
        timeline->style->compile_arguments(timeline, members, (uint32_t)(next - members), arena);
    return list->compiled != NULL;
}

const void *entries_compile_plan(void *context, const struct event_class *class,
                                 struct arena *arena)
{
    struct timeline *timeline = context;
    const struct spur_type *contexts = class_join_contexts(class, arena);
    struct plan *plan = ARENA_NEW(arena, struct plan);
    if (!contexts || !plan)
        return NULL;
    plan->first_field = contexts->member_count;
    plan->places = standing_places_of(class);
    plan->counters = ARENA_ARRAY(arena, struct counter_field, scope_size(class, SCOPE_PAYLOAD) + 1);
    if (!plan->counters)
        return NULL;
    if (!find_declared_counters(plan, class))
        find_counters(plan, class);
    if (class->trace->has_switches && !class->duration_end) {
        struct meaning meaning = meaning_of(class);
        if ((meaning_is_switch(meaning.kind) || meaning.kind == MEANS_WAKEUP) &&
            !(plan->scheduling = arena_copy(arena, &meaning, sizeof meaning)))
            return NULL;
    }
    return plan_arguments(timeline, plan, class, contexts, false, arena) &&
                   (!plan->places.owner.parts[OWNER_SUBSTREAM].type ||
                    plan_arguments(timeline, plan, class, contexts, true, arena))
               ? plan
               : NULL;
}

static char *put_counts(char *out, struct entry *entry, const struct plan *plan,
                        const struct spur_value *fields)
{
    for (uint32_t i = 0; i < plan->counter_count && entry->count_count < MOST_COUNTERS_AN_EVENT;
         i++) {
        struct count count = {plan->counters[i].field, fields[plan->counters[i].field]};
        bool is_integer =
            count.value.kind == SPUR_KIND_UNSIGNED || count.value.kind == SPUR_KIND_SIGNED;
        if (is_integer ? plan->counters[i].takes_integers
                       : count.value.kind == SPUR_KIND_FLOAT && isfinite(count.value.as.f64)) {
            out = mempcpy(out, &count, sizeof count);
            entry->count_count++;
        }
    }
    return out;
}

static bool put_entry(struct entry_printer *printer, struct buffer *page, const struct event *event,
                      const struct plan *plan)
{
    const struct event_class *class = event->class;
    const struct spur_value *values = printer->decoding.values;
    const struct spur_value *frame = values + scope_size(class, SCOPE_PACKET_CONTEXT);
    size_t start = page->size;
    size_t room = sizeof(struct entry) + sizeof(struct scheduling) +
                  MOST_COUNTERS_AN_EVENT * sizeof(struct count) + LONGEST_THREAD_NAME + COPY_BYTES;
    if (UNLIKELY(page->capacity - start < room) && !buffer_reserve(page, room))
        return false;
    struct entry *entry = (struct entry *)(page->data + start);
    entry->class = class;
    entry->time_ns = event->time_ns;
    entry->count_count = entry->thread_name_size = 0;
    entry->has_scheduling = plan->scheduling != NULL;
    entry->is_of_first_stream = event->packet->stream->index == 0;
    char *out = (char *)(entry + 1);
    if (UNLIKELY(!standing_of(&printer->finder, &plan->places, event, frame, &entry->standing)))
        return false;
    if (plan->scheduling) {
        if (!scheduling_of(&printer->finder, plan->scheduling, plan->places.owner.parts[OWNER_CPU],
                           event, frame, (struct scheduling *)out))
            return false;
        out += sizeof(struct scheduling);
    }
    out = put_counts(out, entry, plan, values + plan->first_field);
    const struct spur_value *name = thread_name_told(&plan->places, event, frame);
    if (name) {
        entry->thread_name_size = (uint8_t)MIN(name->count, LONGEST_THREAD_NAME);
        if (UNLIKELY(name->count > LONGEST_THREAD_NAME))
            printer->timeline->has_cut_names = true;
        out = put_literal(out, (struct literal){name->as.text, entry->thread_name_size});
    }
    const struct argument_plan *list =
        entry->standing.task && entry->standing.nests ? &plan->of_task : &plan->of_thread;
    size_t arguments_start = page->size = (size_t)(out - page->data);

    while (UNLIKELY(printer->values.capacity < list->position_count + COUNT_OF(list->constants)))
        if (!vector_grow(&printer->values.items, &printer->values.capacity, sizeof(void *)))
            return false;
    const struct spur_value **arguments = printer->values.items;
    for (uint32_t i = 0; i < list->position_count; i++)
        arguments[i] = &values[list->positions[i]];
    for (size_t i = 0; i < COUNT_OF(list->constants); i++)
        arguments[list->position_count + i] = &list->constants[i];
    printer->timeline->style->put_arguments(page, list->compiled, arguments);

    if (UNLIKELY(page->capacity - page->size < READ_SLACK_BYTES) &&
        !buffer_reserve(page, READ_SLACK_BYTES))
        return false;
    entry = (struct entry *)(page->data + start);
    entry->arguments_size = (uint32_t)(page->size - arguments_start);
    page->size += -page->size % _Alignof(struct entry);
    entry->size_bytes = (uint32_t)(page->size - start);
    return !page->failed;
}

static bool print_slice(struct printer *base, const struct slice *slice, struct buffer *page,
                        struct notices *faults)
{
    struct entry_printer *printer = (struct entry_printer *)base;
    struct spur_error error;
    arena_reset(&printer->own_arena);
    for (size_t i = 0; i < slice->count; i++) {
        const struct event *event = slice->events[i];
        const struct plan *plan =
            class_cache_get(&printer->timeline->plans, event->class, &printer->own_arena);
        if (UNLIKELY(!plan))
            return false;
        if (UNLIKELY(!decoding_run_whole(&printer->decoding, event, &error)))
            notices_add_error(faults, &error);
        else if (!put_entry(printer, page, event, plan))
            return false;
    }
    return true;
}

static void close_printer(struct printer *base)
{
    struct entry_printer *printer = (struct entry_printer *)base;
    VECTOR_FREE(&printer->values);
    arena_free(&printer->own_arena);
    decoding_free(&printer->decoding);
    track_finder_free(&printer->finder);
    free(printer);
}

struct printer *entries_open_printer(struct exporter *timeline)
{
    struct entry_printer *printer = calloc(1, sizeof *printer);
    if (!printer)
        return NULL;
    printer->printer = (struct printer){print_slice, close_printer};
    printer->timeline = (struct timeline *)timeline;
    printer->finder.table = printer->timeline->request->tracks;
    return (struct printer *)printer;
}
