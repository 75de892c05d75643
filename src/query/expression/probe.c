#include "query/expression/probe.h"

static const void *compile(void *context, const struct event_class *class, struct arena *arena)
{
    const struct probe *probe = context;
    struct class_probe *compiled =
        arena_zeroed(arena, 1, sizeof *compiled + probe->count * sizeof *compiled->bindings);
    VECTOR(struct place) places = {0};
    bool sound = compiled != NULL, has_fixed_types = true;
    for (size_t i = 0; sound && i < probe->count; i++) {
        struct binding *binding = &compiled->bindings[i];
        sound = expression_bind(probe->expressions[i], class, arena, binding);
        for (uint32_t j = 0; sound && j < binding->load_count; j++) {
            const struct load *load = &binding->loads[j];
            const struct spur_type *type = load->place.type;
            has_fixed_types &= !type || (!load->step_count && type->flavor != FLAVOR_ANY &&
                                         type->kind != SPUR_KIND_VARIANT);
            has_fixed_types &= load->kind != LOAD_STATE;
            if (type && !load->place.in_packet)
                sound = VECTOR_PUSH(&places, load->place);
        }
    }
    if (sound)
        compiled->has_fixed_types = has_fixed_types;
    if (sound && probe->count && binding_is_constant(compiled->bindings)) {
        struct filter_value value =
            filter_constant(compiled->bindings->ops, compiled->bindings->pool);
        compiled->is_never_true = !filter_is_true(&value);
    }
    if (sound && places.count)
        sound =
            (compiled->decoder = class_narrow(class, places.items, places.count, arena)) != NULL;
    VECTOR_FREE(&places);
    return sound ? compiled : NULL;
}

bool probe_init(struct probe *probe, const struct expression *const *expressions, size_t count,
                size_t class_index_count)
{
    probe->expressions = expressions;
    probe->count = count;
    return class_cache_init(&probe->classes, class_index_count, compile, probe);
}

void probe_free(struct probe *probe)
{
    class_cache_free(&probe->classes);
}

void probing_free(struct probing *probing)
{
    decoding_free(&probing->decoding);
    arena_free(&probing->own_arena);
}
