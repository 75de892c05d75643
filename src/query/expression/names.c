/* Warnings about the names in an expression. */
#include "base/nearest.h"
#include "query/expression/checks.h"

static void consider_members(struct nearest *guess, const struct spur_type *type)
{
    for (uint32_t i = 0; type && type->kind == SPUR_KIND_STRUCT && i < type->member_count; i++)
        nearest_consider(guess, type->members[i].name);
}

static void put_path(struct buffer *out, const struct reference *reference, uint32_t count,
                     const char *last)
{
    buffer_puts(out, reference->is_bare                ? ""
                     : reference->scopes == IN_PAYLOAD ? "fields."
                     : reference->scopes == IN_END     ? "event.end."
                                                       : "context.");
    for (uint32_t i = 0; i < count; i++) {
        const char *name = i + 1 == count && last ? last : reference->steps[i].name;
        if (name)
            buffer_printf(out, "%s%s", i ? "." : "", name);
        else
            buffer_printf(out, "[%u]", reference->steps[i].index);
    }
    buffer_append(out, "", 1);
}

static void check_field(const struct expression *expression, const struct reference *reference,
                        const struct event_class *const *classes, size_t class_count,
                        struct notices *notices)
{
    struct load load;
    const struct spur_type *type;
    uint32_t furthest = 0;
    for (size_t i = 0; i < class_count; i++)
        furthest = MAX(furthest, reference_follow(reference, classes[i], &load, NULL, &type));
    if (furthest == reference->step_count ||
        atomic_load_explicit(&reference->was_found, memory_order_relaxed))
        return;
    struct nearest guess = {.wanted = reference->steps[furthest].name};
    for (size_t i = 0; guess.wanted && i < class_count; i++) {
        if (furthest && reference_follow(reference, classes[i], &load, NULL, &type) == furthest)
            consider_members(&guess, type);
        for (enum scope scope = 0; !furthest && scope < SCOPE_COUNT; scope++)
            consider_members(&guess, classes[i]->scopes[scope]);
    }
    for (int own = 0; guess.wanted && !furthest && reference->is_bare && own < BARE_OWN_COUNT;
         own++)
        nearest_consider(&guess, own_value_names[own]);
    /* The very name can be the nearest only in the other scope. */
    struct reference suggested = {.scopes = reference->scopes,
                                  .is_bare =
                                      reference->is_bare || (guess.word && guess.distance == 0),
                                  .steps = reference->steps};
    struct buffer wanted = {0}, nearest = {0};
    put_path(&wanted, reference, reference->step_count, NULL);
    put_path(&nearest, &suggested, furthest + 1, guess.word);
    notices->failed |= wanted.failed || nearest.failed;
    if (!notices->failed)
        notices_warn(notices, "%s: no event has \"%s\"%s%s%s", expression->place, wanted.data,
                     guess.word ? "; the nearest name is \"" : "", guess.word ? nearest.data : "",
                     guess.word ? "\"" : "");
    buffer_free(&wanted);
    buffer_free(&nearest);
}

static void check_hidden(const struct expression *expression, const char *name,
                         const struct event_class *const *classes, size_t class_count,
                         struct notices *notices)
{
    for (size_t i = 0; i < class_count; i++) {
        const char *scope = place_of_name(classes[i], IN_PAYLOAD, name, 0).type   ? "fields"
                            : place_of_name(classes[i], IN_CONTEXT, name, 0).type ? "context"
                                                                                  : NULL;
        if (scope) {
            notices_warn(notices,
                         "%s: \"%s\" is the event's own; write %s.%s for the field of %s, or "
                         "event.%s to say that you mean this",
                         expression->place, name, scope, name,
                         classes[i]->name ? classes[i]->name : "some events", name);
            return;
        }
    }
}

static bool same_reference(const struct reference *a, const struct reference *b)
{
    bool is_same =
        a->scopes == b->scopes && a->is_bare == b->is_bare && a->step_count == b->step_count;
    for (uint32_t i = 0; is_same && i < a->step_count; i++)
        is_same =
            a->steps[i].name && b->steps[i].name
                ? strcmp(a->steps[i].name, b->steps[i].name) == 0
                : a->steps[i].name == b->steps[i].name && a->steps[i].index == b->steps[i].index;
    return is_same;
}

void vocabulary_free(struct vocabulary *vocabulary)
{
    VECTOR_FREE(&vocabulary->event_names);
    VECTOR_FREE(&vocabulary->stream_names);
    VECTOR_FREE(&vocabulary->trace_names);
}

void expression_check(const struct expression *expression, const struct vocabulary *vocabulary,
                      struct notices *notices)
{
    const struct event_class *const *classes = vocabulary->classes;
    size_t class_count = vocabulary->class_count;
    for (const struct reference *reference = expression->references; reference && class_count;
         reference = reference->next) {
        const struct reference *first = expression->references;
        while (!same_reference(first, reference))
            first = first->next;
        if (first == reference && reference->scopes)
            check_field(expression, reference, classes, class_count, notices);
        else if (first == reference && reference->is_bare)
            check_hidden(expression, own_value_names[reference->own], classes, class_count,
                         notices);
    }
    check_operands(expression, vocabulary, notices);
}
