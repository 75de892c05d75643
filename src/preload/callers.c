#include "preload/callers.h"

static struct class_description describe(const struct spur_site_class *declaration)
{
    return (struct class_description){.name = declaration->name,
                                      .level = declaration->level,
                                      .role = declaration->role,
                                      .field_count = declaration->field_count,
                                      .has_span_id = role_is_span(declaration->role),
                                      .state_rules = "",
                                      .fields = (struct spur_site_field *)declaration->fields};
}

bool callers_register_plain(struct spur_site *site, const struct spur_site_class *declaration)
{
    struct class_description class = describe(declaration);
    site->declaration = declaration;
    return spur_hooks_register(site, &class);
}

bool callers_prepare(struct place *place)
{
    const struct spur_site_class *declaration = place->kind;
    place->sites->declaration = declaration;
    return code_register(place, place->sites, describe(declaration)) &&
           (declaration->role != SPUR_ROLE_BEGIN ||
            callers_register_plain(&place->sites[1], declaration + 1));
}
