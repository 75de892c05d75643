#include "query/spans/shared_pairing.h"

enum {
    MOST_UNASKED_END_FIELDS = 8,
};

/* Filters come after the pairing, and each field that it keeps costs space for every span. */
static void keep_likely_fields(struct span_rules *rules, const struct event_class *class)
{
    struct arena arena = {0};
    struct meaning meaning = meaning_of(class);
    struct span_role roles[MOST_ROLES];
    int count = span_roles_find(rules, class, &meaning, &arena, roles);
    for (int i = 0; i < count && roles[i].side == SIDE_END; i++) {
        for (uint32_t j = 0; j < scope_size(class, SCOPE_PAYLOAD); j++) {
            const char *name = class->scopes[SCOPE_PAYLOAD]->members[j].name;
            if (rules->end_field_count < MOST_UNASKED_END_FIELDS &&
                (roles[i].family >= FAMILY_PAIR ||
                 (roles[i].family == FAMILY_SYSTEM_CALL && strcmp(name, "ret") == 0)))
                span_rules_keep(rules, name);
        }
    }
    arena_free(&arena);
}

bool shared_pairing_init(struct shared_pairing *pairing, const struct selection *bounds,
                         struct span_rules rules, struct spur_error *error)
{
    struct inputs *inputs = bounds->inputs;
    *pairing = (struct shared_pairing){.bounds = *bounds, .mutex = PTHREAD_MUTEX_INITIALIZER};
    rules.of_calls = rules.tells_threads = rules.tells_fates = true;
    for (size_t i = 0; i < inputs->traces.count; i++) {
        const struct trace *trace = inputs->traces.items[i];
        pairing->has_kernel |= trace->has_switches || trace->kernel;
        for (size_t j = 0; !trace->classes_to_come && j < trace->class_count; j++)
            keep_likely_fields(&rules, trace->classes[j]);
    }
    return ((pairing->folding = folding_new(inputs, &rules)) || fail_memory(error)) &&
           span_classes_check_keys(&pairing->folding->classes, inputs, error);
}

static bool keeps_end_field(const struct span_rules *rules, const char *name)
{
    for (size_t i = 0; i < rules->end_field_count; i++)
        if (strcmp(rules->end_fields[i].name, name) == 0)
            return true;
    return false;
}

bool shared_pairing_check(const struct shared_pairing *pairing, const struct expression *expression,
                          struct spur_error *error)
{
    for (const struct reference *each = expression->references; each; each = each->next)
        if (each->scopes == IN_END &&
            !keeps_end_field(&pairing->folding->classes.rules, each->steps->name))
            return fail(error, SPUR_EUSAGE,
                        "the viewer has not kept event.end.%s; it keeps the fields that its own "
                        "--where names",
                        each->steps->name);
    return true;
}

bool shared_pairing_await(struct shared_pairing *pairing, unsigned threads,
                          const struct watch *watch, struct spur_error *error)
{
    if (!watch_lock(watch, &pairing->mutex, error))
        return false;
    if (pairing->state == NOT_PAIRED_YET) {
        bool is_made = folding_pair(pairing->folding, &pairing->bounds, threads, NULL,
                                    &pairing->warnings, error);
        folding_warn_of_doubt(pairing->folding, &pairing->warnings);
        pairing->state = is_made ? PAIRED : PAIRING_FAILED;
    } else if (pairing->state == PAIRING_FAILED) {
        error_set(error, SPUR_EIO, "the spans could not be paired");
    }
    pthread_mutex_unlock(&pairing->mutex);
    return pairing->state == PAIRED;
}

void shared_pairing_free(struct shared_pairing *pairing)
{
    folding_free(pairing->folding);
    notices_free(&pairing->warnings);
}
