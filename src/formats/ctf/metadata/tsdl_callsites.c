/* TSDL's callsite blocks, which give an event class its source location. */
#include "formats/ctf/metadata/tsdl.h"

struct callsite {
    const char *event_name;
    const char *file;
    const char *function;
    uint32_t line;
    bool is_ambiguous; /* the event has other places too, and its records do not say which */
};

/* Decoding needs none of this, so an attribute that makes no sense is no reason to refuse. */
static bool take_attribute(struct tsdl *parser, uint32_t at, const struct value *value,
                           void *context)
{
    (void)parser, (void)at;
    struct callsite *site = context;
    bool is_text = value->kind == VALUE_STRING || value->kind == VALUE_NAME;
    if (is_text && strcmp(value->subject, "name") == 0)
        site->event_name = value->text;
    else if (is_text && strcmp(value->subject, "file") == 0)
        site->file = value->text;
    else if (is_text && strcmp(value->subject, "func") == 0)
        site->function = value->text;
    else if (value->kind == VALUE_NUMBER && strcmp(value->subject, "line") == 0 &&
             value->number >= 0 && value->number <= UINT32_MAX)
        site->line = (uint32_t)value->number;
    return true;
}

static bool same_or_both_absent(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool tsdl_parse_callsite(struct tsdl *parser, uint32_t at)
{
    (void)at;
    struct callsite *site = SCRATCH_NEW(parser->builder, struct callsite);
    if (!site || !tsdl_parse_body(parser, take_attribute, site))
        return false;
    if (!site->event_name)
        return true;
    struct symbol *name =
        builder_intern(parser->builder, site->event_name, strlen(site->event_name));
    if (!name)
        return false;
    if (!name->callsite)
        name->callsite = site;
    /* An inlined function has one place in the source, but a block for each address. */
    struct callsite *first = name->callsite;
    first->is_ambiguous |= first->line != site->line ||
                           !same_or_both_absent(first->file, site->file) ||
                           !same_or_both_absent(first->function, site->function);
    parser->has_callsites = true;
    return true;
}

bool tsdl_apply_callsites(struct tsdl *parser)
{
    struct builder *builder = parser->builder;
    for (size_t i = 0; parser->has_callsites && i < builder->events.count; i++) {
        struct ctf_event_class *class = &builder->events.items[i].class;
        struct annotations *known = &class->annotations;
        if (!class->identity.name || known->file || known->function)
            continue;
        const struct symbol *name =
            builder_intern(builder, class->identity.name, strlen(class->identity.name));
        if (!name)
            return false;
        if (name->callsite && !name->callsite->is_ambiguous) {
            known->file = name->callsite->file;
            known->function = name->callsite->function;
            known->line = name->callsite->line;
        }
    }
    return true;
}
