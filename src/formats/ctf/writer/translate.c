/* The text is written, read back and compared, so no list of what each dialect can say is needed.
 */
#include "formats/ctf/writer/translate.h"

#include "formats/ctf/compare.h"
#include "formats/ctf/metadata/manifest_parser.h"
#include "formats/ctf/metadata/metadata.h"
#include "formats/ctf/writer/paths.h"

#define TIME_ROLES (CTF_ROLE_BIT(CTF_ROLE_CLOCK) | CTF_ROLE_BIT(CTF_ROLE_END_TICKS))

/* What a schema has that equal types do not settle. */
struct traits {
    enum ctf_dialect target;
    uint32_t packet_roles; /* of the stream class being looked at */
    bool has_narrow_packet_time;
    bool has_orders[2];
    bool has_odd_size;
    bool has_source; /* of a length or a selector */
    bool trips_babeltrace;
};

static NOINLINE bool has_unsafe_selector(enum ctf_dialect dialect, const struct scope_roots *scopes,
                                         const struct position *position,
                                         const struct ctf_type *type)
{
    struct path path;
    if (!path_find(scopes, position, type, true, &path))
        return true;
    return dialect == CTF_DIALECT_2 ? type->source_signed && !path.is_adjacent
                                    : !path_is_one_name(&path);
}

static void find_traits(struct traits *traits, const struct scope_roots *scopes,
                        const struct position *outer, const struct ctf_type *type)
{
    if (scopes->present <= CTF_PACKET_CONTEXT) {
        traits->packet_roles |= type->roles;
        traits->has_narrow_packet_time |=
            type->roles & TIME_ROLES && (type->shown.size_bits < 64 || type->layout != CTF_FIXED);
    }
    if (type->layout == CTF_FIXED) {
        traits->has_orders[type->big_endian] = true;
        traits->has_odd_size |= type->shown.size_bits % 8 != 0;
    }
    traits->has_source |= type->source_slot != CTF_NO_SLOT;
    traits->trips_babeltrace |=
        traits->target == CTF_DIALECT_1_8 &&
        (type->shown.size_bits > 64 ||
         (type->source_slot != CTF_NO_SLOT && type->source_scope == CTF_SPECIFIC_CONTEXT) ||
         (type->roles & CTF_ROLE_BIT(CTF_ROLE_STREAM_CLASS_ID) && outer && outer->outer));
    traits->trips_babeltrace |=
        (type->layout == CTF_VARIANT && has_unsafe_selector(traits->target, scopes, outer, type)) ||
        (type->layout == CTF_VARIABLE_LENGTH && type->roles & TIME_ROLES) || type->fraction_bits ||
        (type->shown.kind == SPUR_KIND_FLOAT && type->shown.size_bits != 32 &&
         type->shown.size_bits != 64);
    for (struct position position = {outer, type, 0}; position.member < type->member_count;
         position.member++)
        find_traits(traits, scopes, &position, type->members[position.member].type);
}

static void find_traits_of_scopes(struct traits *traits, struct scope_roots scopes,
                                  enum ctf_scope_id first)
{
    for (scopes.present = first; scopes.present < CTF_SCOPE_COUNT; scopes.present++)
        if (scopes.roots[scopes.present])
            find_traits(traits, &scopes, NULL, scopes.roots[scopes.present]);
}

/* See enum ctf_dialect for the rules that differ. */
static bool follows_same_rules(const struct ctf_schema *schema, enum ctf_dialect dialect)
{
    bool involves_proposal =
        schema->dialect == CTF_DIALECT_2_PROPOSAL || dialect == CTF_DIALECT_2_PROPOSAL;
    for (size_t i = 0; i < schema->stream_class_count; i++) {
        const struct ctf_stream_class *stream = &schema->stream_classes[i];
        struct traits traits = {.target = dialect};
        find_traits_of_scopes(&traits, scope_roots_of(schema, stream, NULL), CTF_PACKET_HEADER);
        for (size_t j = 0; j < stream->event_class_count; j++)
            find_traits_of_scopes(&traits,
                                  scope_roots_of(schema, stream, &stream->event_classes[j]),
                                  CTF_SPECIFIC_CONTEXT);
        uint32_t roles = traits.packet_roles;
        bool has_only_content_size = roles & CTF_ROLE_BIT(CTF_ROLE_CONTENT_BITS) &&
                                     !(roles & CTF_ROLE_BIT(CTF_ROLE_TOTAL_BITS));
        bool lacks_begin = stream->clock && !(roles & CTF_ROLE_BIT(CTF_ROLE_CLOCK));
        bool lacks_end = stream->clock && !(roles & CTF_ROLE_BIT(CTF_ROLE_END_TICKS));
        if (involves_proposal &&
            (traits.has_narrow_packet_time || has_only_content_size ||
             (lacks_begin && !lacks_end) ||
             (traits.has_orders[0] && traits.has_orders[1] && traits.has_odd_size)))
            return false;
        if (dialect != CTF_DIALECT_2_PROPOSAL && traits.trips_babeltrace)
            return false;
        if (dialect == CTF_DIALECT_1_8 && traits.has_source && !stream->event_class_count)
            return false;
        if (dialect == CTF_DIALECT_2 &&
            (lacks_begin || (lacks_end && roles & CTF_ROLE_BIT(CTF_ROLE_DISCARDED_EVENTS))))
            return false;
    }
    return true;
}

/* Spur reads much TSDL that Babeltrace refuses, so only its own is passed on. */
static bool may_keep_text(const struct ctf_schema *schema)
{
    return !schema->has_odd_text && (schema->dialect != CTF_DIALECT_1_8 ||
                                     environment_has_tracer(&schema->environment, "spur"));
}

bool schema_translate(const struct ctf_schema *schema, enum ctf_dialect dialect, struct buffer *out)
{
    static const char signature[] = "/* CTF 1.8";
    if (schema->dialect == dialect && may_keep_text(schema)) {
        /* Text that came in packets need not have what marks a plain file. */
        if (dialect == CTF_DIALECT_1_8 && strncmp(schema->text, signature, strlen(signature)) != 0)
            buffer_printf(out, "%s */\n", signature);
        manifest_strip(schema->text, schema->text_size, out);
        return !out->failed;
    }
    if (dialect == CTF_DIALECT_1_6 || schema->dialect == CTF_DIALECT_1_6 ||
        !follows_same_rules(schema, dialect))
        return false;
    dialect_describe(dialect, schema, out);
    struct notices warnings = {0};
    struct ctf_schema *read_back = out->failed
                                       ? NULL
                                       : ctf_metadata_parse("metadata", out->data, out->size,
                                                            &warnings, &(struct spur_error){0});
    bool is_same = read_back && warnings.list.count == 0 && same_schema(schema, read_back);
    ctf_schema_free(read_back);
    notices_free(&warnings);
    return is_same;
}
