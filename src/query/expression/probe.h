/* Evaluates some expressions on events, on any thread, and decodes only the fields that they name.
 */
#ifndef SPUR_QUERY_EXPRESSION_PROBE_H
#define SPUR_QUERY_EXPRESSION_PROBE_H

#include "model/class_cache.h"
#include "model/decoding.h"
#include "query/expression/values.h"

struct probe {
    const struct expression *const *expressions;
    size_t count;
    struct class_cache classes;
};

struct class_probe {
    const struct event_class *decoder; /* NULL if nothing needs decoding */
    bool has_fixed_types;              /* each load always gives a value of one type */
    bool is_never_true;                /* the first expression */
    struct binding bindings[];         /* one for each expression */
};

/* One for each thread. Zero it first. */
struct probing {
    struct decoding decoding;
    struct arena own_arena;
};

/* The expressions must outlast it. False without memory; free it all the same. */
bool probe_init(struct probe *probe, const struct expression *const *expressions, size_t count,
                size_t class_index_count);
void probe_free(struct probe *probe);
void probing_free(struct probing *probing);

/* NULL without memory. For a class that only one event has, it lasts until the next such call. */
static ALWAYS_INLINE const struct class_probe *
probe_class(struct probe *probe, struct probing *probing, const struct event_class *class)
{
    if (UNLIKELY(class->index == OWN_CLASS_INDEX))
        arena_reset(&probing->own_arena);
    return class_cache_get(&probe->classes, class, &probing->own_arena);
}

static ALWAYS_INLINE bool probe_decode(const struct class_probe *class, struct probing *probing,
                                       const struct event *event, struct spur_error *error)
{
    return !class->decoder || decoding_run_as(&probing->decoding, class->decoder, event, error);
}

struct probed_event {
    const struct load *loads;
    const struct event *event;
    const struct spur_value *frame;
};

static ALWAYS_INLINE void probe_load(const void *context, uint64_t number, struct filter_value *out)
{
    const struct probed_event *probed = context;
    const struct load *load = &probed->loads[number];
    const struct spur_value *value =
        load->kind == LOAD_VALUE && load->step_count == 0
            ? &(load->place.in_packet ? probed->event->packet->context
                                      : probed->frame)[load->place.index]
            : NULL;
    if (LIKELY(value && value->kind <= SPUR_KIND_STRING && !load->wants_number))
        *out = filter_value_of(value, load->is_loose);
    else
        *out = load_slowly(load, probed->event, probed->frame);
}

static ALWAYS_INLINE struct filter_value binding_value(const struct binding *binding,
                                                       const struct event *event,
                                                       const struct spur_value *frame)
{
    struct probed_event probed = {binding->loads, event, frame};
    if (binding->op_count == 2 && binding->load_count) {
        struct filter_value value;
        probe_load(&probed, 0, &value);
        return value;
    }
    return filter_run(binding->ops, binding->pool,
                      (struct filter_host){probe_load, values_compare, &probed});
}

/* After probe_decode. The result lasts until the next one, or until the batch goes. */
static ALWAYS_INLINE struct filter_value
probe_value(const struct binding *binding, const struct probing *probing, const struct event *event)
{
    return binding_value(binding, event, probing->decoding.values);
}

static ALWAYS_INLINE bool probe_is_true(const struct binding *binding,
                                        const struct probing *probing, const struct event *event)
{
    struct filter_value value = probe_value(binding, probing, event);
    return filter_is_true(&value);
}

#endif
