#include "formats/ctf/compare.h"

#include "formats/ctf/carrier.h"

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
           a->fraction_bits == b->fraction_bits && a->unit_bits == b->unit_bits &&
           a->roles == b->roles && a->hidden == b->hidden && a->save_slot == b->save_slot &&
           a->source_slot == b->source_slot &&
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

bool same_events(const struct ctf_event_class *a, const struct ctf_event_class *b)
{
    return (!a->identity.name || same_text(a->identity.name, b->identity.name)) &&
           same_type(a->specific_context.root, b->specific_context.root, true) &&
           same_type(a->payload.root, b->payload.root, true);
}

bool same_packets(const struct ctf_stream_class *a, const struct ctf_stream_class *b)
{
    return same_clock(a->clock, b->clock) &&
           same_type(a->packet_context.root, b->packet_context.root, true) &&
           same_type(a->event_header.root, b->event_header.root, false) &&
           same_type(a->common_context.root, b->common_context.root, true);
}

static bool same_stream_class(const struct ctf_stream_class *a, const struct ctf_stream_class *b)
{
    if (a->id != b->id || a->event_class_count != b->event_class_count || !same_packets(a, b))
        return false;
    for (size_t i = 0; i < a->event_class_count; i++) {
        const struct ctf_event_class *left = &a->event_classes[i], *right = &b->event_classes[i];
        if (left->id != right->id || left->log_level != right->log_level ||
            !same_text(carrier_foreign_uri(left->emf_uri), carrier_foreign_uri(right->emf_uri)) ||
            !same_events(left, right))
            return false;
    }
    return true;
}

bool same_schema(const struct ctf_schema *a, const struct ctf_schema *b)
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
