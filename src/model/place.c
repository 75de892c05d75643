#include "model/place.h"

#include <strings.h>

#include <ctype.h>

#include "model/arguments.h"
#include "model/formless.h"
#include "model/source.h"

bool class_is_loose_at(const struct event_class *class, const struct spur_type *type)
{
    return type == &any_type && class->trace && class->trace->is_loose;
}

static struct place search(const struct event_class *class, unsigned scopes, const char *name,
                           uint32_t namesakes, bool ignores_case)
{
    for (enum scope scope = 0; scope < SCOPE_COUNT; scope++) {
        uint32_t first = 0;
        for (enum scope before = SCOPE_COMMON_CONTEXT; before < scope; before++)
            first += scope_size(class, before);
        for (uint32_t j = 0; scopes >> scope & 1 && j < scope_size(class, scope); j++) {
            const struct member *member = &class->scopes[scope]->members[j];
            bool matches = ignores_case ? class_is_loose_at(class, member->type) &&
                                              strcasecmp(member->name, name) == 0
                                        : strcmp(member->name, name) == 0;
            if (matches && namesakes-- == 0)
                return (struct place){member->type, first + j, scope == SCOPE_PACKET_CONTEXT};
        }
    }
    return (struct place){0};
}

static struct place search_end(const struct event_class *class, const char *name)
{
    const struct spur_type *fields = class->end_fields;
    for (uint32_t i = 0; fields && i < fields->member_count; i++)
        if (strcmp(fields->members[i].name, name) == 0)
            return (struct place){fields->members[i].type, class->first_end_field + i, false};
    return (struct place){0};
}

struct place place_of_name(const struct event_class *class, unsigned scopes, const char *name,
                           uint32_t namesakes)
{
    if (scopes & IN_END) {
        scopes &= ~IN_END;
        if (!place_of_name(class, scopes, name, 0).type)
            return namesakes ? (struct place){0} : search_end(class, name);
    }
    if (scopes == (IN_PAYLOAD | IN_CONTEXT))
        scopes = place_of_name(class, IN_PAYLOAD, name, 0).type ? IN_PAYLOAD : IN_CONTEXT;
    struct place exact = search(class, scopes, name, namesakes, false);
    /* Case means nothing in the names of MODMED, whose members are the ones with no type. */
    return exact.type ? exact : search(class, scopes, name, namesakes, true);
}

struct place place_of_extra(uint32_t end, enum spur_kind kind)
{
    return end ? (struct place){&plain_types[kind], end - 1, false} : (struct place){0};
}

const struct event_class *class_narrow(const struct event_class *class, const struct place *places,
                                       size_t count, struct arena *arena)
{
    if (!class->narrow)
        return class;
    bool *wanted = ARENA_ARRAY(arena, bool, class->frame_size + 1);
    if (!wanted)
        return NULL;
    for (size_t i = 0; i < count; i++)
        if (places[i].type && !places[i].in_packet)
            wanted[places[i].index] = true;
    return class->narrow(class, wanted, arena);
}

struct place place_of_owner(const struct event_class *class, enum owner_part part)
{
    static const struct {
        const char *in_context[6];
        const char *in_payload;
    } names[OWNER_PARTS] = {
        [OWNER_PROCESS] = {{"vpid", "pid", "_process_id", "process_id"}, "perf_pid"},
        [OWNER_THREAD] = {{"vtid", "tid", "_thread_id", "thread_id", "pthread_id", "stream_id"},
                          "perf_tid"},
        [OWNER_SUBSTREAM] = {{"substream_id"}, NULL},
        [OWNER_THREAD_NAME] = {{"procname", "thread_name", "_thread_name"},
                               CONTEXT_PREFIX "thread_name"},
        [OWNER_CPU] = {{"cpu_id", "cpu"}, "perf_cpu"},
        [OWNER_NAMESPACE] = {{"pid_ns"}, NULL},
    };
    struct place place = {0};
    for (size_t i = 0; i < COUNT_OF(names->in_context) && names[part].in_context[i] && !place.type;
         i++)
        place = place_of_name(class, IN_CONTEXT, names[part].in_context[i], 0);
    if (!place.type && names[part].in_payload)
        place = place_of_name(class, IN_PAYLOAD, names[part].in_payload, 0);
    return place.type                  ? place
           : part == OWNER_THREAD      ? place_of_extra(class->thread_end, SPUR_KIND_SIGNED)
           : part == OWNER_THREAD_NAME ? place_of_extra(class->thread_name_end, SPUR_KIND_STRING)
                                       : place;
}

/* In 1.0 they had no mode, and only a program's events were named PROVIDER:EVENT. */
bool trace_has_kernel_events(const struct trace *trace)
{
    if (!environment_has_tracer(&trace->environment, "spur") || trace->classes_to_come)
        return false;
    const char *version = environment_text(&trace->environment, "tracer_version", false);
    bool has_modes = version && strverscmp(version, "1.1") >= 0;
    for (size_t i = 0; i < trace->class_count; i++) {
        const char *name = trace->classes[i]->name;
        if (place_of_name(trace->classes[i], IN_CONTEXT, MODE_CONTEXT, 0).type)
            return true;
        if (name && !has_modes && (!strchr(name, ':') || strstr(name, "raw_syscalls:") == name))
            return true;
    }
    return false;
}

int64_t trace_process(const struct trace *trace)
{
    const char *text = environment_text(&trace->environment, "vpid", true);
    return text ? strtoll(text, NULL, 10) : -1;
}

int64_t owner_number(const struct spur_value *value, int64_t otherwise)
{
    if (value && (value->kind == SPUR_KIND_UNSIGNED || value->kind == SPUR_KIND_SIGNED))
        return value->as.i64;
    /* Data frames write whole numbers as 1.0. */
    if (value && value->kind == SPUR_KIND_FLOAT && value->as.f64 > -0x1p63 &&
        value->as.f64 < 0x1p63 && value->as.f64 == (double)(int64_t)value->as.f64)
        return (int64_t)value->as.f64;
    if (!value || (value->kind != SPUR_KIND_STRING && value->kind != SPUR_KIND_BLOB))
        return otherwise;
    int64_t number = 0;
    uint32_t digits = 0;
    for (; digits < MIN(value->count, 18u) && isdigit(value->as.bytes[digits]); digits++)
        number = 10 * number + value->as.bytes[digits] - '0';
    if (value->kind == SPUR_KIND_STRING && digits && digits == value->count &&
        (digits == 1 || *value->as.text != '0'))
        return number;
    uint64_t hash = UINT64_C(0xCBF29CE484222325); /* FNV-1a */
    for (uint32_t i = 0; i < value->count; i++)
        hash = (hash ^ value->as.bytes[i]) * UINT64_C(0x100000001B3);
    return (int64_t)(hash >> 1);
}
