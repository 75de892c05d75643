#include "query/spans/span_classes.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "formats/formats.h"
#include "model/formless.h"
#include "model/name_pattern.h"
#include "query/spans/derived.h"

enum {
    MOST_NUMBERED_CLASSES = 1 << 16,
    MOST_PLACES = OWNER_PARTS + MEANING_PARTS + 1 + MOST_ROLES + MOST_END_FIELDS,
};

/* Under the cache's mutex */

static uint32_t find_name(struct span_names *names, const char *text)
{
    void **slot = table_slot(&names->by_text, text, strlen(text));
    if (slot && !*slot && names->texts.count + 1 < 1 << SPAN_NAME_BITS) {
        const char *copy = arena_string(&names->by_text.keys, text, strlen(text));
        if (copy && VECTOR_PUSH(&names->texts, copy))
            *slot = (void *)(uintptr_t)names->texts.count;
    }
    return slot ? (uint32_t)(uintptr_t)*slot : NO_SPAN_NAME;
}

static bool note_source(struct span_names *names, uint32_t name, struct source_line source)
{
    char text[PATH_MAX];
    if (!source.file)
        return true;
    snprintf(text, sizeof text, "%s:%" PRIu32, source.file, source.line);
    void **slot = table_slot_pair(&names->sources, name, 0);
    if (!slot)
        return false;
    struct span_source *before = NULL, *after = *slot;
    for (; after && strcmp(after->text, text) < 0; after = after->next)
        before = after;
    if (after && strcmp(after->text, text) == 0)
        return true;
    struct span_source *own = ARENA_NEW(&names->sources.keys, struct span_source);
    if (!own || !(own->text = arena_string(&names->sources.keys, text, strlen(text))))
        return false;
    own->next = after;
    if (before)
        before->next = own;
    else
        *slot = own;
    return true;
}

static bool note_family(struct span_names *names, uint32_t name, enum span_family family)
{
    return family != FAMILY_SYSTEM_CALL || table_slot_pair(&names->system_calls, name, 0);
}

/* Of a span that an output has kept. */
static bool note_converted_call(struct span_names *names, const struct event_class *class,
                                const char *text)
{
    if (!place_of_name(class, IN_CONTEXT, SPAN_CALL_CONTEXT, 0).type)
        return true;
    uint32_t name = find_name(names, text ? text : "");
    return name && note_family(names, name, FAMILY_SYSTEM_CALL);
}

static uint32_t take_index(struct span_classes *classes, const struct event_class *source)
{
    return source->index == OWN_CLASS_INDEX || classes->next_index == classes->index_end
               ? OWN_CLASS_INDEX
               : classes->next_index++;
}

static uint64_t match_of(const struct class_role *compiled)
{
    const struct span_role *role = &compiled->role;
    uint64_t part = role->family >= FAMILY_PAIR                                   ? role->rule
                    : role->family == FAMILY_SYSTEM_CALL || compiled->is_numbered ? 0
                                                                                  : compiled->name;
    return (uint64_t)role->family << MATCH_FAMILY_SHIFT | part << MATCH_NAME_SHIFT;
}

/* Ends that may close the same spans can differ in a field's type. */
static bool note_end_type(struct span_classes *classes, uint64_t match, size_t field,
                          const struct spur_type *type)
{
    void **slot = table_slot_pair(&classes->end_types, match, field);
    const struct spur_type *known = slot ? *slot : NULL;
    bool is_alike = known && known->kind == type->kind && known->size_bits == type->size_bits &&
                    known->labels == type->labels && known->members == type->members;
    if (slot && !is_alike)
        *slot = (void *)(known ? &any_type : type);
    return slot;
}

static const struct event_class *fold(struct span_classes *classes, const struct event_class *class,
                                      const struct class_role *role, const char *name,
                                      uint32_t index, struct arena *arena)
{
    const struct span_rules *rules = &classes->rules;
    struct spur_type *fields = ARENA_NEW(arena, struct spur_type);
    struct member *members = ARENA_ARRAY(arena, struct member, rules->end_field_count);
    uint8_t *slots = ARENA_ARRAY(arena, uint8_t, rules->end_field_count);
    if (!fields || !members || !slots)
        return NULL;
    *fields = (struct spur_type){.kind = SPUR_KIND_STRUCT, .members = members};
    for (size_t i = 0; i < rules->end_field_count; i++) {
        void **known = table_find_pair(&classes->end_types, role->match, i);
        if (!known && !classes->has_formless_ends)
            continue;
        slots[fields->member_count] = (uint8_t)i;
        members[fields->member_count++] = (struct member){
            rules->end_fields[i].name, classes->has_formless_ends ? &any_type : *known};
    }
    return class_fold(class, name, role->role.family == FAMILY_SYSTEM_CALL,
                      fields->member_count ? fields : NULL, slots, index, arena);
}

static bool compile_role(struct span_classes *classes, const struct event_class *class,
                         struct class_role *compiled, struct arena *arena)
{
    const struct span_role *role = &compiled->role;
    compiled->is_numbered = role->number.type && !family_matches_number(role->family);
    if (role->name && !(compiled->name = find_name(classes->names, role->name)))
        return false;
    compiled->match = match_of(compiled);
    if (!compiled->is_numbered && !note_family(classes->names, compiled->name, role->family))
        return false;
    if (role->family < FAMILY_FUNCTION && !note_converted_call(classes->names, class, role->name))
        return false;
    if (role->side == SIDE_BEGIN)
        return role->family >= FAMILY_PAIR ||
               note_source(classes->names, compiled->name,
                           (struct source_line){class->annotations.file, class->annotations.line});
    const struct span_rules *rules = &classes->rules;
    struct place *places = ARENA_ARRAY(arena, struct place, rules->end_field_count);
    for (size_t i = 0; places && i < rules->end_field_count; i++) {
        places[i] = place_of_name(class, rules->end_fields[i].scopes, rules->end_fields[i].name, 0);
        compiled->end_places = places[i].type ? places : compiled->end_places;
    }
    return places;
}

static bool bears_on_threads(const struct span_classes *classes, const struct event_class *class,
                             enum meaning_kind kind)
{
    const struct span_rules *rules = &classes->rules;
    if (kind < MEANS_SWITCH || !class->trace->has_switches)
        return false;
    if (kind > MEANS_NAME)
        return rules->tells_schedule && kind >= MEANS_IRQ_ENTRY;
    return rules->tells_threads || rules->tells_schedule || kind == MEANS_FORK ||
           kind == MEANS_EXEC ||
           (meaning_is_switch(kind) && (rules->tells_fates || classes->infers_threads));
}

static const void *compile_class(void *context, const struct event_class *class,
                                 struct arena *arena)
{
    struct span_classes *classes = context;
    const struct span_rules *rules = &classes->rules;
    struct meaning meaning = meaning_of(class);
    struct span_role roles[MOST_ROLES];
    int count = class->is_derived ? 0 : span_roles_find(rules, class, &meaning, arena, roles);
    struct span_class *compiled =
        count < 0 ? NULL
                  : arena_zeroed(arena, 1, sizeof *compiled + count * sizeof *compiled->roles);
    if (!compiled)
        return NULL;
    compiled->owner = owner_places_of(class);
    if (class->duration_end && (rules_keep_own(rules) || class->is_derived))
        compiled->duration = place_of_extra(class->duration_end, SPUR_KIND_UNSIGNED);
    if (compiled->duration.type && !note_converted_call(classes->names, class, class->name))
        return NULL;
    if (!class->is_derived) {
        if (bears_on_threads(classes, class, meaning.kind))
            compiled->meaning = meaning;
        /* A schedule learns names soon enough from the switches. */
        if (!rules->tells_threads &&
            (meaning.kind == MEANS_WAKEUP || meaning.kind == MEANS_MIGRATION))
            compiled->meaning.parts[PART_THREAD_NAME] = compiled->meaning.parts[PART_PRIORITY] =
                (struct place){0};
        compiled->meaning.parts[PART_OTHER_PRIORITY] = (struct place){0};
        compiled->is_inferred =
            class->trace->has_switches && !compiled->owner.parts[OWNER_THREAD].type;
        compiled->has_own_entry = (rules->tells_threads && compiled->is_inferred) ||
                                  (rules->tells_fates && meaning_is_switch(compiled->meaning.kind));
        if ((rules->tells_threads || (rules->tells_fates && (count || compiled->has_own_entry))) &&
            !(compiled->annotated = class_annotate(class, take_index(classes, class), arena)))
            return NULL;
        if (rules->marks_unpaired && count &&
            !(compiled->unpaired = class_leave_unpaired(class, take_index(classes, class), arena)))
            return NULL;
    }

    struct place places[MOST_PLACES], *next = places;
    for (enum owner_part part = 0; part < OWNER_PARTS; part++)
        if (part != OWNER_THREAD_NAME)
            *next++ = compiled->owner.parts[part];
    next = mempcpy(next, compiled->meaning.parts, sizeof compiled->meaning.parts);
    *next++ = compiled->duration;
    bool has_end_places = false;
    for (struct class_role *role = compiled->roles; role < compiled->roles + count; role++) {
        role->role = roles[compiled->role_count++];
        if (!compile_role(classes, class, role, arena))
            return NULL;
        *next++ = role->role.number;
        if (role->end_places && !has_end_places)
            next = mempcpy(next, role->end_places, rules->end_field_count * sizeof *next);
        has_end_places |= role->end_places != NULL;
        if (role->role.side == SIDE_BEGIN && !role->is_numbered &&
            !(role->folded =
                  fold(classes, class, role, role->role.name, take_index(classes, class), arena)))
            return NULL;
    }
    bool has_part =
        count || compiled->duration.type || compiled->meaning.kind || compiled->annotated;
    return !has_part ||
                   (compiled->decoder = class_narrow(class, places, (size_t)(next - places), arena))
               ? compiled
               : NULL;
}

/* Setting up */

/* A begin's class has to know the types of its ends' fields before any end has been met. */
static bool survey_end(struct span_classes *classes, const struct event_class *class,
                       struct arena *arena)
{
    struct meaning meaning = meaning_of(class);
    struct span_role roles[MOST_ROLES];
    int count = span_roles_find(&classes->rules, class, &meaning, arena, roles);
    for (int i = 0; i < count && roles[i].side == SIDE_END; i++) {
        struct class_role end = {.role = roles[i]};
        if (!compile_role(classes, class, &end, arena))
            return false;
        for (size_t field = 0; end.end_places && field < classes->rules.end_field_count; field++)
            if (end.end_places[field].type &&
                !note_end_type(classes, end.match, field, end.end_places[field].type))
                return false;
    }
    return count >= 0;
}

static bool lacks_threads(const struct trace *trace)
{
    bool lacks = trace->has_switches && trace->classes_to_come;
    for (size_t i = 0; trace->has_switches && !lacks && i < trace->class_count; i++)
        lacks = !place_of_owner(trace->classes[i], OWNER_THREAD).type;
    return lacks;
}

bool span_classes_init(struct span_classes *classes, struct inputs *inputs,
                       const struct span_rules *rules, struct span_names *names)
{
    size_t own_count = inputs->class_index_count;
    *classes = (struct span_classes){*rules, names, .own_count = (uint32_t)own_count,
                                     .next_index = (uint32_t)own_count};
    classes->rules.tells_threads |= rules->tells_fates && inputs_have_scheduler(inputs);
    inputs->class_index_count = own_count * (3 + rules->marks_unpaired + rules->pair_count) +
                                (rules->of_calls ? MOST_NUMBERED_CLASSES : 0);
    classes->index_end = (uint32_t)inputs->class_index_count;
    bool sound = class_cache_init(&classes->cache, classes->index_end, compile_class, classes);
    for (size_t i = 0; i < rules->pair_count; i++)
        for (enum side side = SIDE_BEGIN; side <= SIDE_END && rules->pairs[i].key_count; side++)
            sound = sound && probe_init(&classes->keys[i][side], classes->rules.pairs[i].keys[side],
                                        rules->pairs[i].key_count, own_count);
    for (size_t i = 0; i < inputs->traces.count; i++) {
        classes->infers_threads |= lacks_threads(inputs->traces.items[i]);
        classes->has_loose_keys |= inputs->traces.items[i]->is_loose;
    }
    struct arena arena = {0};
    for (size_t i = 0; i < inputs->traces.count && rules->end_field_count; i++) {
        const struct trace *trace = inputs->traces.items[i];
        classes->has_formless_ends |= trace->is_formless;
        for (size_t j = 0; j < trace->class_count && !trace->classes_to_come; j++)
            sound = sound && survey_end(classes, trace->classes[j], &arena);
    }
    arena_free(&arena);
    return sound;
}

void span_classes_free(struct span_classes *classes)
{
    class_cache_free(&classes->cache);
    table_free(&classes->numbered);
    table_free(&classes->end_types);
    for (size_t i = 0; i < classes->rules.pair_count; i++)
        for (enum side side = SIDE_BEGIN; side <= SIDE_END; side++)
            probe_free(&classes->keys[i][side]);
}

void span_names_free(struct span_names *names)
{
    table_free(&names->by_text);
    table_free(&names->sources);
    table_free(&names->system_calls);
    VECTOR_FREE(&names->texts);
}

bool span_classes_need_pass(struct span_classes *classes, const struct inputs *inputs)
{
    const struct span_rules *rules = &classes->rules;
    for (size_t i = 0; i < inputs->traces.count; i++) {
        const struct trace *trace = inputs->traces.items[i];
        if (trace->has_switches && (rules->tells_threads || rules->tells_fates))
            return true;
        if (trace->classes_to_come &&
            (rules->pair_count || (!rules->pairs_nothing &&
                                   (trace->has_span_records || !format_named(trace->format)->sink ||
                                    !format_named(trace->format)->sink->has_durations))))
            return true;
        for (size_t j = 0; j < trace->class_count && !trace->classes_to_come; j++) {
            const struct span_class *class = span_class_of(classes, trace->classes[j], NULL);
            if (!class || class->role_count)
                return true;
        }
    }
    return false;
}

static bool is_truth(const struct binding *key)
{
    const struct spur_type *type = key->op_count == 2 && key->load_count && !key->loads->step_count
                                       ? key->loads->place.type
                                       : NULL;
    return type && type != &any_type && type->kind == SPUR_KIND_BOOL;
}

/* Returns a class of that side if none of them has a key worth the name, else NULL. */
static const struct event_class *find_keyless(struct span_classes *classes,
                                              const struct inputs *inputs, size_t rule,
                                              enum side side, size_t key, bool *has_truth)
{
    const struct event_class *keyless = NULL;
    for (size_t i = 0; i < inputs->traces.count; i++) {
        const struct trace *trace = inputs->traces.items[i];
        if (trace->classes_to_come)
            return NULL;
        for (size_t j = 0; j < trace->class_count; j++) {
            const struct event_class *class = trace->classes[j];
            if (!name_matches(classes->rules.pairs[rule].names[side], class->name))
                continue;
            const struct class_probe *probe =
                class_cache_get(&classes->keys[rule][side].classes, class, NULL);
            const struct binding *binding = probe ? &probe->bindings[key] : NULL;
            if (binding && is_truth(binding) && classes->rules.pairs[rule].key_count == 1)
                *has_truth = true;
            else if (!binding || !binding_is_constant(binding) ||
                     binding->ops->kind != FILTER_MISSING)
                return NULL;
            keyless = class;
        }
    }
    return keyless;
}

bool span_classes_check_keys(struct span_classes *classes, const struct inputs *inputs,
                             struct spur_error *error)
{
    for (size_t i = 0; i < classes->rules.pair_count; i++) {
        const struct pair_rule *rule = &classes->rules.pairs[i];
        for (size_t turn = 0; turn < 2 * rule->key_count; turn++) {
            enum side side = turn % 2;
            const struct expression *key = rule->keys[side][turn / 2];
            bool has_truth = false;
            const struct event_class *class =
                find_keyless(classes, inputs, i, side, turn / 2, &has_truth);
            if (expression_is_truth(key) || (class && has_truth))
                return fail(error, SPUR_EUSAGE,
                            "%s: \"%s\" is only true or false, so it would pair any two events; "
                            "give the value itself, with --key once for each value, and --end-key "
                            "for the end's if that has another name",
                            key->place, key->text);
            if (class)
                return fail(error, SPUR_EUSAGE,
                            "%s: %s has no \"%s\"; --key gives the begin's value and --end-key the "
                            "end's, and spur info lists the fields",
                            key->place, class->name ? class->name : "the event", key->text);
        }
    }
    return true;
}

/* For any thread */

static const struct numbered_span *number_span(struct span_classes *classes,
                                               const struct event_class *class,
                                               const struct class_role *role, uint64_t number,
                                               struct arena *own_arena)
{
    struct table *numbered = &classes->numbered;
    void **known = table_find_pair(numbered, class->index, number);
    if (known)
        return *known;
    bool is_kept = class->index != OWN_CLASS_INDEX && numbered->count < MOST_NUMBERED_CLASSES;
    struct arena *arena = is_kept ? &numbered->keys : own_arena;
    struct numbered_span *span = ARENA_NEW(arena, struct numbered_span);
    struct source_line source = {0};
    const char *name = class->trace->modules && role->role.family == FAMILY_FUNCTION
                           ? module_map_name(class->trace->modules, number, arena, &source)
                           : NULL;
    if (!name)
        name = role->role.family == FAMILY_FUNCTION
                   ? arena_printf(arena, "0x%" PRIX64, number)
                   : arena_printf(arena, "%s %" PRId64, role->role.name, (int64_t)number);
    if (!span || !name || !(span->name = find_name(classes->names, name)) ||
        !note_source(classes->names, span->name, source) ||
        !note_family(classes->names, span->name, role->role.family))
        return NULL;
    span->is_kept = is_kept;
    if (role->role.side == SIDE_BEGIN &&
        !(span->folded = fold(classes, class, role, name,
                              is_kept ? take_index(classes, class) : OWN_CLASS_INDEX, arena)))
        return NULL;
    if (span->folded && source.file) {
        struct annotations *annotations = &((struct event_class *)span->folded)->annotations;
        annotations->file = source.file;
        annotations->line = source.line;
    }
    return !is_kept || table_put(numbered, (uint64_t[]){class->index, number},
                                 TABLE_SHORT_KEY_BYTES, span)
               ? span
               : NULL;
}

const struct numbered_span *span_classes_number(struct span_classes *classes,
                                                const struct event_class *class,
                                                const struct class_role *role, uint64_t number,
                                                struct arena *own_arena)
{
    pthread_mutex_lock(&classes->cache.mutex);
    const struct numbered_span *span = number_span(classes, class, role, number, own_arena);
    pthread_mutex_unlock(&classes->cache.mutex);
    return span;
}

uint32_t span_classes_name(struct span_classes *classes, const char *text)
{
    pthread_mutex_lock(&classes->cache.mutex);
    uint32_t name = find_name(classes->names, text);
    pthread_mutex_unlock(&classes->cache.mutex);
    return name;
}

const char *span_classes_text(struct span_classes *classes, uint32_t name)
{
    pthread_mutex_lock(&classes->cache.mutex);
    const char *text = classes->names->texts.items[name - 1];
    pthread_mutex_unlock(&classes->cache.mutex);
    return text;
}

const struct span_source *span_classes_sources(struct span_classes *classes, uint32_t name)
{
    pthread_mutex_lock(&classes->cache.mutex);
    void **slot = table_find_pair(&classes->names->sources, name, 0);
    const struct span_source *sources = slot ? *slot : NULL;
    pthread_mutex_unlock(&classes->cache.mutex);
    return sources;
}

bool span_classes_is_system_call(struct span_classes *classes, uint32_t name)
{
    pthread_mutex_lock(&classes->cache.mutex);
    bool is_call = table_find_pair(&classes->names->system_calls, name, 0);
    pthread_mutex_unlock(&classes->cache.mutex);
    return is_call;
}
