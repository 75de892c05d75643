/* The text is written, read back and compared, so no list of what each dialect can say is needed.
 */
#include "formats/ctf/writer/translate.h"

#include "formats/ctf/carrier.h"
#include "formats/ctf/metadata/manifest_parser.h"
#include "formats/ctf/metadata/metadata.h"
#include "formats/ctf/writer/paths.h"

#define TIME_ROLES (CTF_ROLE_BIT(CTF_ROLE_CLOCK) | CTF_ROLE_BIT(CTF_ROLE_END_TICKS))

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool same_ranges(const struct range *a, uint32_t a_count, const struct range *b,
                        uint32_t b_count)
{
    return a_count == b_count && (a_count == 0 || memcmp(a, b, a_count * sizeof *a) == 0);
}

static bool same_labels(const struct labels *a, const struct labels *b)
{
    if (!a || !b || a->count != b->count)
        return !a && !b;
    for (uint32_t i = 0; i < a->count; i++) {
        const struct label *left = &a->items[i], *right = &b->items[i];
        if (!same_text(left->name, right->name) ||
            !same_ranges(left->ranges, left->range_count, right->ranges, right->range_count))
            return false;
    }
    return true;
}

static bool same_storage(const struct ctf_type *a, const struct ctf_type *b)
{
    bool has_order = a->layout == CTF_FIXED || a->align_bits < 8;
    bool has_source = a->source_slot != CTF_NO_SLOT;
    return a->layout == b->layout && a->encoding == b->encoding && a->align_bits == b->align_bits &&
           (!has_order || a->member_count || a->big_endian == b->big_endian) &&
           a->reversed_bits == b->reversed_bits && a->is_x87 == b->is_x87 &&
           a->unit_bits == b->unit_bits && a->roles == b->roles && a->hidden == b->hidden &&
           a->save_slot == b->save_slot && a->source_slot == b->source_slot &&
           (has_source ? a->source_scope == b->source_scope : a->length == b->length) &&
           a->member_count == b->member_count && a->shown.kind == b->shown.kind &&
           a->shown.size_bits == b->shown.size_bits;
}

/* How a field would be shown does not matter where it is not. */
static bool same_type(const struct ctf_type *a, const struct ctf_type *b, bool is_shown)
{
    if (!a || !b)
        return !a && !b;
    is_shown &= !a->hidden;
    bool is_number = a->shown.kind == SPUR_KIND_UNSIGNED || a->shown.kind == SPUR_KIND_SIGNED;
    if (!same_storage(a, b) || (is_shown && (a->shown.flavor != b->shown.flavor ||
                                             (is_number && a->shown.base != b->shown.base) ||
                                             !same_labels(a->shown.labels, b->shown.labels))))
        return false;
    for (uint32_t i = 0; i < a->member_count; i++) {
        const struct ctf_member *left = &a->members[i], *right = &b->members[i];
        bool has_name = is_shown && ctf_has_named_members(a) && !left->type->hidden;
        if ((has_name && !same_text(left->name, right->name)) ||
            !same_ranges(left->ranges, left->range_count, right->ranges, right->range_count) ||
            !same_type(left->type, right->type, is_shown))
            return false;
    }
    return true;
}

static bool same_clock(const struct clock *a, const struct clock *b)
{
    if (!a || !b)
        return !a && !b;
    return a->frequency_hz == b->frequency_hz && a->offset_s == b->offset_s &&
           a->offset_ticks == b->offset_ticks && a->from_epoch == b->from_epoch;
}

static bool same_stream_class(const struct ctf_stream_class *a, const struct ctf_stream_class *b)
{
    if (a->id != b->id || a->event_class_count != b->event_class_count ||
        !same_clock(a->clock, b->clock) ||
        !same_type(a->packet_context.root, b->packet_context.root, true) ||
        !same_type(a->event_header.root, b->event_header.root, false) ||
        !same_type(a->common_context.root, b->common_context.root, true))
        return false;
    for (size_t i = 0; i < a->event_class_count; i++) {
        const struct ctf_event_class *left = &a->event_classes[i], *right = &b->event_classes[i];
        if (left->id != right->id ||
            (left->identity.name && !same_text(left->identity.name, right->identity.name)) ||
            left->log_level != right->log_level ||
            !same_text(carrier_foreign_uri(left->emf_uri), carrier_foreign_uri(right->emf_uri)) ||
            !same_type(left->specific_context.root, right->specific_context.root, true) ||
            !same_type(left->payload.root, right->payload.root, true))
            return false;
    }
    return true;
}

static bool same_schema(const struct ctf_schema *a, const struct ctf_schema *b)
{
    if (a->stream_class_count != b->stream_class_count ||
        a->environment.count != b->environment.count ||
        !same_type(a->packet_header.root, b->packet_header.root, false))
        return false;
    for (size_t i = 0; i < a->environment.count; i++) {
        const struct environment_entry *left = &a->environment.entries[i],
                                       *right = &b->environment.entries[i];
        if (!same_text(left->name, right->name) || !same_text(left->text, right->text))
            return false;
    }
    for (size_t i = 0; i < a->stream_class_count; i++)
        if (!same_stream_class(&a->stream_classes[i], &b->stream_classes[i]))
            return false;
    return true;
}

/* What a schema has that equal types do not settle. */
struct traits {
    enum ctf_dialect target;
    uint32_t packet_roles; /* of the stream class being looked at */
    bool has_narrow_packet_time;
    bool has_orders[2];
    bool has_odd_size;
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
    traits->trips_babeltrace |=
        (type->layout == CTF_VARIANT && has_unsafe_selector(traits->target, scopes, outer, type)) ||
        (type->layout == CTF_VARIABLE_LENGTH && type->roles & TIME_ROLES) ||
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
        if (dialect == CTF_DIALECT_2 &&
            (lacks_begin || (lacks_end && roles & CTF_ROLE_BIT(CTF_ROLE_DISCARDED_EVENTS))))
            return false;
    }
    return true;
}

bool schema_translate(const struct ctf_schema *schema, enum ctf_dialect dialect, struct buffer *out)
{
    static const char signature[] = "/* CTF 1.8";
    if (schema->dialect == dialect) {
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
