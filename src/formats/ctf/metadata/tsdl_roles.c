/*
 * What TSDL leaves until all its blocks are known: the roles of special names, clocks, the native
 * byte order, lengths from the environment, and classes that are only implied.
 */
#include "formats/ctf/metadata/compile.h"
#include "formats/ctf/metadata/tsdl.h"

#include <inttypes.h>

struct special_name {
    const char *name;
    enum ctf_scope_id scope;
    enum ctf_role role;
    bool at_any_depth;
};

static const struct special_name special_names[] = {
    {"magic", CTF_PACKET_HEADER, CTF_ROLE_MAGIC, false},
    {"uuid", CTF_PACKET_HEADER, CTF_ROLE_UUID, false},
    {"stream_id", CTF_PACKET_HEADER, CTF_ROLE_STREAM_CLASS_ID, true},
    {"stream_instance_id", CTF_PACKET_HEADER, CTF_ROLE_STREAM_ID, false},
    {"packet_size", CTF_PACKET_CONTEXT, CTF_ROLE_TOTAL_BITS, false},
    {"content_size", CTF_PACKET_CONTEXT, CTF_ROLE_CONTENT_BITS, false},
    {"timestamp_begin", CTF_PACKET_CONTEXT, CTF_ROLE_CLOCK, false},
    {"timestamp_end", CTF_PACKET_CONTEXT, CTF_ROLE_END_TICKS, false},
    {"events_discarded", CTF_PACKET_CONTEXT, CTF_ROLE_DISCARDED_EVENTS, false},
    {"packet_seq_num", CTF_PACKET_CONTEXT, CTF_ROLE_SEQUENCE_NUMBER, false},
    {"id", CTF_EVENT_HEADER, CTF_ROLE_EVENT_CLASS_ID, true},
    {"timestamp", CTF_EVENT_HEADER, CTF_ROLE_CLOCK, true},
};

static bool is_in_array(const struct compiler *compiler)
{
    for (uint32_t i = 0; i < compiler->depth; i++)
        if (compiler->frames[i].type->layout == CTF_ARRAY)
            return true;
    return false;
}

static const struct special_name *find_special_name(const struct compiler *compiler)
{
    const struct draft_member *member = compiler_member(compiler);
    if (compiler->scope_id > CTF_EVENT_HEADER || !member || !member->name)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(special_names); i++) {
        const struct special_name *special = &special_names[i];
        if (special->scope == compiler->scope_id &&
            (special->at_any_depth || compiler->depth == 1) &&
            strcmp(special->name, member->shown_name) == 0)
            return special->role == CTF_ROLE_CLOCK && is_in_array(compiler) ? NULL : special;
    }
    return NULL;
}

static bool can_have_role(const struct ctf_type *type)
{
    return type->shown.kind == SPUR_KIND_UNSIGNED && type->shown.size_bits <= 64;
}

static bool is_uuid(const struct draft *draft, const struct ctf_type *type)
{
    if (draft->source || type->length != CTF_UUID_BYTES)
        return false;
    if (type->layout == CTF_BYTES)
        return true;
    const struct ctf_type *element = &draft->members->items[0].type->type;
    return type_is_integer(element) && element->shown.size_bits == 8 && element->align_bits == 8;
}

static bool apply_special_name(struct compiler *compiler, const struct special_name *special,
                               const struct draft *draft, struct ctf_type *type)
{
    struct builder *builder = compiler->builder;
    uint32_t at = compiler_member(compiler)->at;
    enum ctf_role role = special->role;
    /* Reading such a field as an ordinary one would lose the packets' bounds or the events' IDs. */
    if (role != CTF_ROLE_UUID && type->shown.kind == SPUR_KIND_SIGNED && !type->shown.labels &&
        (role != CTF_ROLE_MAGIC || type->shown.size_bits == 32)) {
        builder_warn(builder, at, "'%s' is signed, but is read as unsigned", special->name);
        type->shown.kind = SPUR_KIND_UNSIGNED;
    }
    if (role == CTF_ROLE_UUID ? !is_uuid(draft, type) : !can_have_role(type)) {
        builder_warn(builder, at, "'%s' is not %s, so it is read as an ordinary field",
                     special->name,
                     role == CTF_ROLE_UUID ? "16 bytes" : "an unsigned integer of up to 64 bits");
        return true;
    }
    if (role == CTF_ROLE_UUID)
        type_make_uuid(type);
    type->roles = CTF_ROLE_BIT(role);
    return role != CTF_ROLE_MAGIC || check_magic(compiler, type);
}

/* The clock of a timestamp that is mapped to none. */
static struct clock *find_implied_clock(struct builder *builder, uint32_t at)
{
    if (builder->clocks.count > 1) {
        builder_report(builder, SPUR_EINVALID, at,
                       "there are several clocks; give the timestamp 'map = clock.NAME.value'");
        return NULL;
    }
    return builder->clocks.count ? builder->clocks.items[0] : builder_imply_clock(builder, at);
}

/* In a packet context, a mapped field whose name ends with "_end" is the packet's end. */
static enum ctf_role mapped_role(const struct compiler *compiler)
{
    static const char suffix[] = "_end";
    const struct symbol *name = compiler_member(compiler)->name;
    bool is_end = compiler->scope_id == CTF_PACKET_CONTEXT && compiler->depth == 1 && name &&
                  name->size > strlen(suffix) &&
                  strcmp(name->text + name->size - strlen(suffix), suffix) == 0;
    return is_end ? CTF_ROLE_END_TICKS : CTF_ROLE_CLOCK;
}

static bool apply_clock(struct compiler *compiler, const struct draft *draft, struct ctf_type *type)
{
    const unsigned time_roles = CTF_ROLE_BIT(CTF_ROLE_CLOCK) | CTF_ROLE_BIT(CTF_ROLE_END_TICKS);
    struct builder *builder = compiler->builder;
    const struct symbol *name = draft->clock_name;
    if (!name && !(type->roles & time_roles))
        return true;
    uint32_t at = compiler_member(compiler)->at;
    if (name && !name->clock)
        return reject(builder, draft->at, "there is no clock named '%s'", name->text);
    if (!compiler->stream_class || !can_have_role(type)) {
        builder_warn(builder, at, "ignoring the clock of a field that is %s",
                     compiler->stream_class ? "signed or too wide" : "in the packet header");
        return true;
    }
    struct clock *clock = name ? name->clock : find_implied_clock(builder, at);
    struct clock *other = compiler->stream_class->clock;
    if (!clock)
        return false;
    if (other && other != clock)
        return reject_as(builder, SPUR_EUNSUPPORTED, at,
                         "the stream class uses two clocks, '%s' and '%s'; it may have only one",
                         other->identity.name, clock->identity.name);
    compiler->stream_class->clock = clock;
    if (!type->roles)
        type->roles = CTF_ROLE_BIT(mapped_role(compiler));
    return true;
}

static bool apply_length_entry(struct builder *builder, const struct draft *draft,
                               struct ctf_type *type)
{
    const struct symbol *name = draft->length_entry;
    if (!name->entry)
        return reject(builder, draft->at, "the environment has no entry '%s'", name->text);
    const struct environment_entry *entry = &builder->environment.items[name->entry - 1];
    if (!entry->is_integer || entry->text[0] == '-')
        return reject(builder, draft->at,
                      "'env.%s' is a length, so it must be an integer that is not negative",
                      name->text);
    type->length = strtoull(entry->text, NULL, 10);
    return true;
}

static bool prepare(struct compiler *compiler, const struct draft *draft, struct ctf_type *type)
{
    struct builder *builder = compiler->builder;
    const struct tsdl *parser = compiler->dialect->context;
    if (type->layout == CTF_VARIANT && !draft->source)
        return reject(builder, compiler_member(compiler)->at,
                      "the variant has no tag; name one, as in 'variant <tag>'");
    if (!tsdl_check_float(builder, draft))
        return false;
    if (draft->native_order)
        type->big_endian = parser->big_endian;
    if (draft->length_entry && !apply_length_entry(builder, draft, type))
        return false;
    const struct special_name *special = find_special_name(compiler);
    return (!special || apply_special_name(compiler, special, draft, type)) &&
           apply_clock(compiler, draft, type);
}

bool tsdl_assign_streams(struct builder *builder)
{
    if (builder->streams.count == 0 && !builder_add_stream(builder, &(struct draft_stream){0}))
        return false;
    bool has_several = false;
    for (size_t i = 1; i < builder->streams.count; i++)
        has_several |= builder->streams.items[i].class.id != builder->streams.items[0].class.id;
    for (size_t i = 0; i < builder->events.count; i++) {
        struct draft_event *event = &builder->events.items[i];
        if (event->has_stream_id)
            continue;
        if (has_several)
            return reject(builder, event->at,
                          "there are several stream classes, so the event needs a 'stream_id'");
        event->stream_id = builder->streams.items[0].class.id;
    }
    return true;
}

bool tsdl_check_ids(struct builder *builder)
{
    const struct draft_stream *streams = builder->streams.items;
    if (!(builder->packet_header_roles & CTF_ROLE_BIT(CTF_ROLE_STREAM_CLASS_ID))) {
        if (builder->streams.count > 1)
            return reject(builder, streams[1].at,
                          "there are several stream classes, so the packet header needs a "
                          "'stream_id'");
        for (size_t i = 0; builder->streams.count && i < builder->events.count; i++)
            if (!builder->events.items[i].has_stream_id && streams[0].class.id != 0)
                return reject(builder, builder->events.items[i].at,
                              "neither the event nor the packet header has a 'stream_id', so the "
                              "stream class must have ID 0, not %" PRIu64,
                              streams[0].class.id);
    }
    for (size_t i = 0; i < builder->streams.count; i++)
        if (streams[i].class.event_class_count > 1 &&
            !(streams[i].event_header_roles & CTF_ROLE_BIT(CTF_ROLE_EVENT_CLASS_ID)))
            return reject(builder, streams[i].at,
                          "stream class %" PRIu64
                          " has several event classes, so its event header needs an 'id'",
                          streams[i].class.id);
    return true;
}

bool tsdl_compile(struct tsdl *parser)
{
    struct dialect dialect = {.prepare = prepare, .context = parser, .selects_by_label = true};
    return tsdl_assign_streams(parser->builder) && compile_schema(parser->builder, &dialect) &&
           tsdl_check_ids(parser->builder);
}
