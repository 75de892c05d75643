/*
 * The field tags of the 2016 proposal. A fragment's tags form a tree of names for each scope, in
 * which every field looks itself up as it is compiled. Paths pass through variants, so one tag may
 * reach several fields.
 */
#include "formats/ctf/metadata/proposal.h"

#define ANY_SCOPE ((1u << CTF_SCOPE_COUNT) - 1)
#define IN_HEADER (1u << CTF_PACKET_HEADER)
#define IN_CONTEXT (1u << CTF_PACKET_CONTEXT)

struct tag_kind {
    const char *name;
    enum ctf_role role;
    unsigned scopes; /* a bit for each one that it may lead into */
};

static const struct tag_kind tag_kinds[] = {
    {"magic", CTF_ROLE_MAGIC, IN_HEADER},
    {"uuid", CTF_ROLE_UUID, IN_HEADER},
    {"data-stream-class-id", CTF_ROLE_STREAM_CLASS_ID, IN_HEADER},
    {"data-stream-id", CTF_ROLE_STREAM_ID, IN_HEADER},
    {"discarded-event-record-count", CTF_ROLE_DISCARDED_EVENTS, IN_HEADER | IN_CONTEXT},
    {"packet-total-size", CTF_ROLE_TOTAL_BITS, IN_CONTEXT},
    {"packet-content-size", CTF_ROLE_CONTENT_BITS, IN_CONTEXT},
    {"packet-sequence-number", CTF_ROLE_SEQUENCE_NUMBER, IN_CONTEXT},
    {"event-record-class-id", CTF_ROLE_EVENT_CLASS_ID, 1u << CTF_EVENT_HEADER},
    {"update-data-stream-clock-now", CTF_ROLE_CLOCK, ANY_SCOPE},
    {"update-data-stream-clock-after-packet", CTF_ROLE_END_TICKS, IN_CONTEXT},
};

struct tag {
    const struct tag_kind *kind;
    const struct clock *clock; /* or NULL */
    uint32_t at;
    bool has_field;
    bool has_fitting_field;
    struct tag *next_in_set;
    struct tag *next_in_node;
};

struct tag_node {
    struct tag *tags;
};

static struct tag_node *make_node(struct proposal *parser, struct tag_set *set,
                                  const struct location *path)
{
    struct builder *builder = parser->builder;
    if (!set->roots[path->scope])
        set->roots[path->scope] = SCRATCH_NEW(builder, struct tag_node);
    struct tag_node *node = set->roots[path->scope];
    for (uint32_t i = 0; node && i < path->name_count; i++) {
        const void *key[] = {node, path->names[i]};
        void **child = builder_checked(builder, table_slot(&parser->tag_nodes, key, sizeof key));
        if (child && !*child)
            *child = SCRATCH_NEW(builder, struct tag_node);
        node = child ? *child : NULL;
    }
    return node;
}

static bool read_clock(struct proposal *parser, struct json_value *object, struct tag_set *set,
                       struct tag *tag)
{
    struct builder *builder = parser->builder;
    const struct json_value *name =
        required_property(builder, object, "data-stream-clock-class-name");
    struct symbol *key = NULL;
    if (!name || !expect_symbol(builder, name, &key))
        return false;
    if (!key->clock)
        return reject(builder, name->at, "no earlier fragment declares the clock class \"%s\"",
                      key->text);
    tag->clock = key->clock;
    size_t rank = (uintptr_t)table_get(&parser->clock_ranks, &key->clock, sizeof key->clock);
    if (!set->clock || rank < set->clock_rank) {
        set->clock = key->clock;
        set->clock_rank = rank;
    }
    return true;
}

static bool read_reason(struct builder *builder, struct json_value *object)
{
    static const char *const reasons[] = {"legacy"};
    const struct json_value *reason = property(object, "reason");
    unsigned position = 0;
    if (!reason)
        builder_warn(builder, object->at, "the tag has no 'reason'; taking it as \"legacy\"");
    return expect_word(builder, reason, reasons, COUNT_OF(reasons), &position);
}

static bool add_tag(struct proposal *parser, struct json_value *object, const struct tag_kind *kind,
                    enum ctf_scope_id first_scope, struct tag_set *set)
{
    struct builder *builder = parser->builder;
    const struct location *path =
        proposal_parse_path(builder, required_property(builder, object, "path"));
    if (!path)
        return false;
    if (path->start != START_AT_SCOPE)
        return reject(builder, path->at, "the path of a tag must be absolute");
    if (!(kind->scopes >> path->scope & 1))
        return reject(builder, path->at, "the tag \"%s\" cannot lead into the %s", kind->name,
                      scope_name(path->scope));
    if (path->scope < first_scope)
        return reject_as(builder, SPUR_EUNSUPPORTED, path->at,
                         "a tag into the %s must be in the fragment that declares that scope",
                         scope_name(path->scope));
    struct tag_node *node = make_node(parser, set, path);
    struct tag *tag = SCRATCH_NEW(builder, struct tag);
    if (!node || !tag)
        return false;
    *tag = (struct tag){
        .kind = kind, .at = object->at, .next_in_set = set->first, .next_in_node = node->tags};
    set->first = node->tags = tag;
    bool is_time = kind->role == CTF_ROLE_CLOCK || kind->role == CTF_ROLE_END_TICKS;
    return (!is_time || read_clock(parser, object, set, tag)) &&
           (kind->role != CTF_ROLE_DISCARDED_EVENTS || read_reason(builder, object)) &&
           proposal_finish_object(builder, object);
}

static bool read_tag(struct proposal *parser, struct json_value *object,
                     enum ctf_scope_id first_scope, struct tag_set *set)
{
    struct builder *builder = parser->builder;
    if (!expect_kind(builder, object, JSON_OBJECT))
        return false;
    const struct json_value *name = required_property(builder, object, "tag");
    if (!name || !expect_kind(builder, name, JSON_STRING))
        return false;
    for (size_t i = 0; i < COUNT_OF(tag_kinds); i++)
        if (strcmp(tag_kinds[i].name, name->text) == 0)
            return add_tag(parser, object, &tag_kinds[i], first_scope, set);
    builder_warn(builder, name->at, "ignoring the unknown tag \"%s\"", name->text);
    return true;
}

struct tag_set *proposal_parse_tags(struct proposal *parser, struct json_value *fragment,
                                    enum ctf_scope_id first_scope)
{
    struct builder *builder = parser->builder;
    const struct json_value *list = property(fragment, "tags");
    struct tag_set *set = SCRATCH_NEW(builder, struct tag_set);
    if (!set || !expect_kind(builder, list, JSON_ARRAY))
        return NULL;
    for (struct json_value *item = list ? list->first : NULL; item; item = item->next)
        if (!read_tag(parser, item, first_scope, set))
            return NULL;
    return builder_checked(builder, VECTOR_PUSH(&parser->tag_sets, set) ? set : NULL);
}

/* Returns the node of the field being compiled, or NULL. */
static const struct tag_node *find_node(const struct compiler *compiler, const struct tag_set *set)
{
    const struct proposal *parser = compiler->dialect->context;
    const struct tag_node *node = set ? set->roots[compiler->scope_id] : NULL;
    for (uint32_t i = 0; node && i < compiler->depth; i++) {
        const struct frame *frame = &compiler->frames[i];
        if (frame->type->layout == CTF_ARRAY)
            return NULL;
        if (frame->draft->is_wrapper || frame->type->layout == CTF_VARIANT)
            continue;
        const void *key[] = {node, frame->draft->members->items[frame->position].name};
        node = table_get(&parser->tag_nodes, key, sizeof key);
    }
    return node;
}

static bool is_first_field(const struct compiler *compiler)
{
    for (uint32_t i = 0; i < compiler->depth; i++)
        if (compiler->frames[i].position || compiler->frames[i].type->layout == CTF_VARIANT)
            return false;
    return true;
}

static bool can_have_tag(const struct compiler *compiler, const struct draft *draft,
                         enum ctf_role role)
{
    const struct ctf_type *type = &draft->type;
    if (role == CTF_ROLE_UUID) {
        if (type->layout != CTF_ARRAY || draft->source || type->length != CTF_UUID_BYTES)
            return false;
        const struct ctf_type *element = &draft->members->items[0].type->type;
        return type_is_integer(element) && element->shown.size_bits == 8 &&
               element->align_bits <= 8;
    }
    return type_is_integer(type) && type->shown.kind == SPUR_KIND_UNSIGNED &&
           type->shown.size_bits <= 64 &&
           (role != CTF_ROLE_MAGIC || (type->shown.size_bits == 32 && is_first_field(compiler)));
}

/* The packet header is compiled once, so its timestamp must mean the same to all stream classes. */
static bool gives_time(struct compiler *compiler, const struct tag *tag, bool *gives)
{
    struct builder *builder = compiler->builder;
    if (compiler->stream_class) {
        *gives = compiler->stream_class->clock == tag->clock;
        return true;
    }
    size_t count = 0;
    for (size_t i = 0; i < builder->streams.count; i++)
        count += builder->streams.items[i].class.clock == tag->clock;
    *gives = count > 0;
    return count == 0 || count == builder->streams.count ||
           reject_as(builder, SPUR_EUNSUPPORTED, tag->at,
                     "the clock of the packet header gives the time of only some stream classes");
}

static bool apply_set(struct compiler *compiler, const struct tag_set *set,
                      const struct draft *draft, struct ctf_type *type)
{
    const struct tag_node *node = find_node(compiler, set);
    for (struct tag *tag = node ? node->tags : NULL; tag; tag = tag->next_in_node) {
        tag->has_field = true;
        if (!can_have_tag(compiler, draft, tag->kind->role))
            continue;
        tag->has_fitting_field = true;
        /* Nothing shows what further clocks stand at, so their fields are ordinary ones. */
        bool has_role = true;
        if (tag->clock && !gives_time(compiler, tag, &has_role))
            return false;
        type->roles |= has_role ? CTF_ROLE_BIT(tag->kind->role) : 0;
    }
    return true;
}

bool proposal_apply_tags(struct compiler *compiler, const struct draft *draft,
                         struct ctf_type *type)
{
    const struct proposal *parser = compiler->dialect->context;
    bool is_in_event = compiler->scope_id >= CTF_SPECIFIC_CONTEXT;
    if (!apply_set(compiler, parser->trace_tags, draft, type) ||
        !apply_set(compiler, compiler->stream_tags, draft, type) ||
        !apply_set(compiler, is_in_event ? compiler->event_tags : NULL, draft, type))
        return false;
    if (type->roles & CTF_ROLE_BIT(CTF_ROLE_UUID)) {
        type_make_uuid(type);
        type->align_bits = MAX(type->align_bits, 8);
    }
    return true;
}

bool proposal_check_tags(const struct proposal *parser)
{
    for (size_t i = 0; i < parser->tag_sets.count; i++) {
        for (const struct tag *tag = parser->tag_sets.items[i]->first; tag;
             tag = tag->next_in_set) {
            enum ctf_role role = tag->kind->role;
            if (!tag->has_field)
                return reject(parser->builder, tag->at,
                              "the path of the tag \"%s\" leads to no field", tag->kind->name);
            if (!tag->has_fitting_field)
                return reject(parser->builder, tag->at,
                              "the path of the tag \"%s\" must lead to %s", tag->kind->name,
                              role == CTF_ROLE_UUID    ? "an array of 16 bytes"
                              : role == CTF_ROLE_MAGIC ? "the first field, unsigned and of 32 bits"
                                                       : "an unsigned integer of up to 64 bits");
        }
    }
    return true;
}
