#include "formats/ctf/writer/layout.h"

#include <inttypes.h>

#include "formats/ctf/writer/encode.h"
#include "formats/ctf/writer/names.h"
#include "model/formless.h"

/* Clear of those that a source's own lengths and selectors use. */
#define FIRST_COUNT_SLOT (UINT32_C(1) << 30)
#define COUNT_WANTED (CTF_NO_SLOT - 1)

/* Each attempt on an array repeats those on the arrays inside it, so they need a bound. */
enum {
    MOST_MISFITS = 1000
};

#define WARN(maker, text)                                                                      \
    ((maker)->notices ? notices_warn_once((maker)->notices, "%s: " text, (maker)->output_name) \
                      : (void)0)

static void *checked(struct layout_maker *maker, const void *memory)
{
    maker->failed |= !memory;
    return (void *)memory;
}

static struct layout *new_layout(struct layout_maker *maker, enum store store,
                                 enum ctf_layout layout, enum spur_kind kind)
{
    struct layout *made = checked(maker, ARENA_NEW(maker->arena, struct layout));
    if (made)
        *made = (struct layout){
            .type = {.shown = {.kind = kind, .base = 10},
                     .layout = layout,
                     .align_bits = 8,
                     .save_slot = CTF_NO_SLOT,
                     .source_slot = CTF_NO_SLOT},
            .store = store,
            .kind = kind,
        };
    return made;
}

static struct layout *new_number(struct layout_maker *maker, enum store store, enum spur_kind kind,
                                 unsigned size_bits)
{
    struct layout *made = new_layout(maker, store, CTF_FIXED, kind);
    if (made) {
        made->type.shown.size_bits = (uint16_t)size_bits;
        made->size_bytes = (uint8_t)((size_bits + 7) / 8);
    }
    return made;
}

static bool give_members(struct layout_maker *maker, struct layout *layout, uint32_t count)
{
    layout->type.member_count = count;
    layout->type.members = checked(maker, ARENA_ARRAY(maker->arena, struct ctf_member, count));
    return layout->type.members != NULL;
}

/* How the source stores a type, if that is CTF. */
static const struct ctf_type *stored_form(const struct layout_maker *maker,
                                          const struct spur_type *type)
{
    bool is_plain =
        type == &any_type || (type >= plain_types && type < plain_types + COUNT_OF(plain_types));
    return maker->source && !is_plain ? (const struct ctf_type *)type : NULL;
}

static struct layout *make_boolean(struct layout_maker *maker)
{
    static const struct range ranges[] = {{0, 0}, {1, 1}};
    static const struct label words[] = {{"false", &ranges[0], 1}, {"true", &ranges[1], 1}};
    static const struct labels labels = {.items = words, .count = COUNT_OF(words)};
    struct layout *made = new_number(maker, STORE_WORD, SPUR_KIND_BOOL, 8);
    if (made && dialect_uses_tsdl(maker->dialect)) {
        WARN(maker, "booleans became enumerations");
        made->type.shown.kind = SPUR_KIND_UNSIGNED;
        made->type.shown.labels = &labels;
    }
    return made;
}

static struct layout *make_float(struct layout_maker *maker, const struct spur_type *type)
{
    if (type->size_bits > 64)
        WARN(maker, "floats of more than 64 bits were rounded to doubles");
    if (type->flavor == FLAVOR_FIXED_POINT)
        WARN(maker, "fixed-point numbers became doubles");
    return type_is_single(type) ? new_number(maker, STORE_SINGLE, SPUR_KIND_FLOAT, 32)
                                : new_number(maker, STORE_WORD, SPUR_KIND_FLOAT, 64);
}

static bool has_ranges(const struct labels *labels)
{
    for (uint32_t i = 0; labels && i < labels->count; i++)
        if (labels->items[i].range_count)
            return true;
    return false;
}

static void keep_meaning(struct layout_maker *maker, const struct spur_type *type,
                         struct spur_type *shown)
{
    shown->flavor = type->flavor;
    shown->base = type->base;
    shown->labels = has_ranges(type->labels) ? type->labels : NULL;
    if (type->flavor == FLAVOR_BIT_MAP && maker->dialect != CTF_DIALECT_2) {
        WARN(maker, "bit maps lost the names of their flags");
        shown->labels = NULL;
    }
    if (type->flavor == FLAVOR_BIT_MAP && !shown->labels)
        shown->flavor = FLAVOR_BIT_ARRAY;
    if (shown->flavor == FLAVOR_BIT_ARRAY && dialect_uses_tsdl(maker->dialect)) {
        shown->flavor = FLAVOR_PLAIN;
        shown->base = 16;
    }
    for (uint32_t i = 0;
         maker->dialect == CTF_DIALECT_2 && shown->labels && i < shown->labels->count; i++)
        if (!*shown->labels->items[i].name)
            WARN(maker, "it has an empty label, which Babeltrace refuses");
    if (shown->base != 10 && maker->dialect == CTF_DIALECT_1_6)
        WARN(maker, "integers lost the base in which they are shown");
}

static struct layout *make_integer(struct layout_maker *maker, const struct spur_type *type,
                                   const struct spur_value *value)
{
    unsigned size_bits = type->size_bits;
    if (value && value->kind == SPUR_KIND_WIDE_INTEGER && size_bits <= 64)
        size_bits = MIN((value->count * 8 + 63) / 64 * 64, (uint32_t)LIMIT_SCALAR_BITS);
    bool is_wide = size_bits > 64 || (value && value->kind == SPUR_KIND_WIDE_INTEGER);
    struct layout *made = new_number(maker,
                                     is_wide         ? STORE_WIDE
                                     : size_bits % 8 ? STORE_ODD_WORD
                                                     : STORE_WORD,
                                     type->kind, size_bits);
    if (!made)
        return NULL;
    keep_meaning(maker, type, &made->type.shown);
    if (!is_wide)
        return made;
    made->kind = SPUR_KIND_WIDE_INTEGER;
    if (maker->dialect != CTF_DIALECT_1_8)
        WARN(maker, "it has integers of more than 64 bits, which Babeltrace refuses");
    else if (made->type.shown.labels)
        WARN(maker, "integers of more than 64 bits lost their labels");
    return made;
}

/* Whether the dialect can name the field that gives a length or a selector, which it returns. */
static const struct ctf_type *find_source(const struct layout_maker *maker,
                                          const struct ctf_type *stored,
                                          const struct position *position, bool *is_adjacent)
{
    struct path path;
    bool is_ctf2 = maker->dialect == CTF_DIALECT_2;
    if (!stored || stored->source_slot == CTF_NO_SLOT || maker->dialect == CTF_DIALECT_1_6 ||
        !path_find(&maker->scopes, position, stored, false, &path) ||
        !(is_ctf2 || path.is_plain || path.relative_from < path.count))
        return NULL;
    /* Babeltrace 2.0 aborts on a length or a tag in an event's own context. */
    if (maker->dialect == CTF_DIALECT_1_8 &&
        (stored->source_scope == CTF_SPECIFIC_CONTEXT ||
         (stored->layout == CTF_VARIANT && !path_is_one_name(&path))))
        return NULL;
    *is_adjacent = path.is_adjacent;
    const struct layout *found = (const struct layout *)path_target(&path);
    bool is_integer = found->store == STORE_WORD || found->store == STORE_ODD_WORD;
    return is_integer && found->type.shown.flavor == FLAVOR_PLAIN ? &found->type : NULL;
}

static void link_to_source(struct layout *layout, const struct ctf_type *stored)
{
    layout->type.source_scope = stored->source_scope;
    layout->type.source_slot = stored->source_slot;
    layout->type.source_signed = stored->source_signed;
}

static bool is_in_struct(const struct position *position)
{
    return position->compound->layout == CTF_STRUCT;
}

static void choose_length(const struct layout_maker *maker, struct layout *layout,
                          const struct spur_type *type, const struct spur_value *value,
                          const struct position *position)
{
    const struct ctf_type *stored = stored_form(maker, type);
    bool is_adjacent, is_static = stored && stored->source_slot == CTF_NO_SLOT;
    const struct ctf_type *length = find_source(maker, stored, position, &is_adjacent);
    layout->type.length = is_static ? stored->length : value ? value->count : 0;
    /* Babeltrace aborts on a blob that is always empty. */
    bool is_unsafe =
        maker->dialect == CTF_DIALECT_2 && layout->store == STORE_BLOB && layout->type.length == 0;
    if (stored && length && length->shown.kind == SPUR_KIND_UNSIGNED && !length->shown.labels)
        link_to_source(layout, stored);
    else if (!is_static && maker->dialect == CTF_DIALECT_1_6)
        layout->type.length = LENGTH_INLINE;
    else if (((maker->counts && !is_static) || is_unsafe) && is_in_struct(position))
        layout->type.source_slot = COUNT_WANTED;
    if (layout->type.source_slot != CTF_NO_SLOT)
        layout->type.length = 0;
}

static bool is_declared(const struct layout_maker *maker, const struct layout *layout)
{
    return layout->store != STORE_NOTHING || maker->dialect == CTF_DIALECT_2_PROPOSAL;
}

static struct layout *make(struct layout_maker *maker, const struct spur_type *declared,
                           const struct spur_value *value, const struct position *position);

/* Puts a field with its length before each member that wants one. */
static bool add_counts(struct layout_maker *maker, struct layout *layout, struct table *taken)
{
    struct ctf_member *members = layout->type.members;
    uint32_t count = layout->type.member_count, wanted = 0;
    for (uint32_t i = 0; i < count; i++)
        wanted += members[i].type->source_slot == COUNT_WANTED;
    if (wanted == 0 || !give_members(maker, layout, count + wanted))
        return !maker->failed;
    WARN(maker, "some arrays got a field with their length, named _NAME_length");
    struct ctf_member *next = layout->type.members;
    for (uint32_t i = 0; i < count; *next++ = members[i++]) {
        struct layout *counted = (struct layout *)members[i].type;
        if (counted->type.source_slot != COUNT_WANTED)
            continue;
        struct layout *length = new_number(maker, STORE_COUNT, SPUR_KIND_UNSIGNED, 32);
        const char *name = checked(
            maker, name_take(taken, arena_printf(maker->arena, "_%s_length", members[i].name),
                             maker->arena));
        if (!length || !name)
            return false;
        length->kind = counted->kind;
        length->item = counted->item;
        length->chosen = counted->chosen;
        length->type.save_slot = counted->type.source_slot =
            FIRST_COUNT_SLOT + maker->count_slots++;
        counted->type.source_scope = maker->scopes.present;
        *next++ = (struct ctf_member){.name = name, .type = &length->type};
    }
    return true;
}

/* All are named first, since a later member can hide a name from an earlier one's path. */
static bool name_members(struct layout_maker *maker, struct layout *layout,
                         const struct layout_item *items, struct table *taken)
{
    for (uint32_t i = 0; i < layout->type.member_count; i++) {
        const char *wanted = items[i].member.name;
        const char *name =
            checked(maker, name_take(taken, name_for_field(wanted, maker->dialect, maker->arena),
                                     maker->arena));
        if (!name)
            return false;
        if (strcmp(name, wanted) != 0)
            WARN(maker, "names of fields were changed where they were repeated or not allowed");
        layout->type.members[i].name = name;
    }
    return true;
}

static bool fill_struct(struct layout_maker *maker, struct layout *layout,
                        const struct layout_item *items, const struct spur_value *values,
                        const struct position *outer, struct table *taken)
{
    if (!name_members(maker, layout, items, taken))
        return false;
    for (struct position position = {outer, &layout->type, 0};
         position.member < layout->type.member_count; position.member++) {
        const struct layout_item *item = &items[position.member];
        struct layout *member =
            make(maker, item->member.type, values ? &values[item->index] : NULL, &position);
        if (!member)
            return false;
        member->item = item->index;
        if (layout->checks_names &&
            !(member->item_name =
                  checked(maker, arena_printf(maker->arena, "%s", item->member.name))))
            return false;
        layout->type.members[position.member].type = &member->type;
    }
    return add_counts(maker, layout, taken);
}

/* Also for an array whose elements differ, which then become members. */
static struct layout *make_struct(struct layout_maker *maker, const struct spur_type *type,
                                  const struct spur_value *value, const struct position *position)
{
    bool is_array = type->kind == SPUR_KIND_ARRAY;
    uint32_t count = is_array ? value->count : type->member_count;
    struct layout *made = new_layout(maker, STORE_STRUCT, CTF_STRUCT, SPUR_KIND_STRUCT);
    struct table taken = {0};
    struct layout_item *items = checked(maker, ARENA_ARRAY(&taken.keys, struct layout_item, count));
    for (uint32_t i = 0; items && i < count; i++) {
        items[i] = (struct layout_item){type->members[is_array ? 0 : i], i};
        if (is_array)
            items[i].member.name = checked(maker, arena_printf(&taken.keys, "_%" PRIu32, i));
    }
    bool filled = !maker->failed && give_members(maker, made, count);
    if (filled) {
        made->kind = type->kind;
        made->item_count = count;
        made->checks_names = !is_array && !stored_form(maker, type);
        filled = fill_struct(maker, made, items, value ? value->as.items : NULL, position, &taken);
    }
    table_free(&taken);
    return filled ? made : NULL;
}

/* Returns the first element that the layout does not suit, or NULL. */
static const struct spur_value *find_misfit(struct layout_maker *maker,
                                            const struct layout *element,
                                            const struct spur_value *array)
{
    struct encoder trial = {0};
    const struct spur_value *misfit = NULL;
    for (uint32_t i = 0; array && i < array->count && !misfit; i++, trial.out.size = 0)
        if (!encode_value(&trial, element, &array->as.items[i]))
            misfit = &array->as.items[i];
    maker->failed |= trial.out.failed;
    buffer_free(&trial.out);
    return misfit;
}

/* Tries the first element as the sample; then one that did not suit; then again with counts. */
static const struct layout *find_element(struct layout_maker *maker,
                                         const struct spur_type *declared,
                                         const struct spur_value *array,
                                         const struct position *position)
{
    const struct spur_value *sample = array && array->count ? array->as.items : NULL;
    const struct layout *element = NULL;
    bool counts = maker->counts;
    for (int attempt = 0;
         attempt < 4 && !element && !maker->failed && maker->misfits < MOST_MISFITS; attempt++) {
        maker->counts |= attempt == 2;
        element = make(maker, declared, sample, position);
        const struct spur_value *misfit = element ? find_misfit(maker, element, array) : NULL;
        if (misfit) {
            maker->misfits++;
            sample = misfit;
            element = NULL;
        }
    }
    maker->counts = counts;
    return element && is_declared(maker, element) ? element : NULL;
}

static struct layout *make_array(struct layout_maker *maker, const struct spur_type *type,
                                 const struct spur_value *value, const struct position *position)
{
    struct layout *made = new_layout(maker, STORE_ARRAY, CTF_ARRAY, SPUR_KIND_ARRAY);
    if (!made || !give_members(maker, made, 1))
        return NULL;
    choose_length(maker, made, type, value, position);
    const struct layout *element = find_element(maker, type->members->type, value,
                                                &(struct position){position, &made->type, 0});
    if (maker->failed)
        return NULL;
    if (!element && value && value->count) {
        WARN(maker, "arrays whose elements differ in type became structures");
        return make_struct(maker, type, value, position);
    }
    if (!element)
        element = new_number(maker, STORE_NEVER, SPUR_KIND_UNSIGNED, 8);
    made->type.members->type = (struct ctf_type *)element;
    /* TSDL gives an array the alignment of its element, and a variant has none. */
    if (element && maker->dialect == CTF_DIALECT_1_8)
        made->type.align_bits = element->type.align_bits;
    return element ? made : NULL;
}

static struct layout *make_blob(struct layout_maker *maker, const struct spur_type *type,
                                const struct spur_value *value, const struct position *position)
{
    struct layout *made = new_layout(maker, STORE_BLOB, CTF_BYTES, SPUR_KIND_BLOB);
    if (maker->dialect != CTF_DIALECT_2)
        WARN(maker, "blobs became arrays of bytes");
    if (made)
        choose_length(maker, made, type, value, position);
    return made;
}

/* CTF 2 goes by the selector's value, and the others by its label. */
static bool can_select(const struct layout_maker *maker, const struct ctf_type *stored,
                       const struct ctf_type *selector, bool is_adjacent)
{
    if (maker->dialect == CTF_DIALECT_2) {
        bool may_overlap = maker->source->dialect != CTF_DIALECT_2 &&
                           !(selector->shown.labels && selector->shown.labels->sorted);
        /* Babeltrace 2.1 misreads other selectors unless their user comes next. */
        if (may_overlap || (selector->shown.kind != SPUR_KIND_UNSIGNED && !is_adjacent))
            return false;
    } else if (stored->layout == CTF_OPTIONAL || selector->shown.kind == SPUR_KIND_BOOL) {
        return false;
    }
    uint32_t usable = 0;
    for (uint32_t i = 0; i < stored->member_count; i++) {
        const struct ctf_member *option = &stored->members[i];
        if (option->range_count == 0)
            continue;
        usable++;
        const char *label = option_label(selector, option);
        bool is_named =
            maker->dialect == CTF_DIALECT_2 ||
            (label && (maker->dialect != CTF_DIALECT_1_8 || is_plain_identifier(label)));
        if (!is_named ||
            (option->type->layout == CTF_NULL && maker->dialect != CTF_DIALECT_2_PROPOSAL))
            return false;
    }
    return usable > 0;
}

/* Returns NULL also if the dialect cannot say it. */
static struct layout *make_variant(struct layout_maker *maker, const struct spur_type *type,
                                   const struct spur_value *value, const struct position *outer)
{
    const struct ctf_type *stored = stored_form(maker, type);
    bool is_adjacent;
    const struct ctf_type *selector = find_source(maker, stored, outer, &is_adjacent);
    if (!selector || !can_select(maker, stored, selector, is_adjacent))
        return NULL;
    struct layout *made = new_layout(maker, STORE_VARIANT, stored->layout, SPUR_KIND_VARIANT);
    if (!made || !give_members(maker, made, stored->member_count))
        return NULL;
    made->type.align_bits = 1;
    link_to_source(made, stored);
    memcpy(made->type.members, stored->members, stored->member_count * sizeof *stored->members);
    const struct spur_value *chosen =
        value && value->kind == SPUR_KIND_VARIANT ? value->as.items : NULL;
    for (struct position position = {outer, &made->type, 0}; position.member < stored->member_count;
         position.member++) {
        const struct spur_type *option = type->members[position.member].type;
        struct layout *member =
            make(maker, option, chosen && chosen->type == option ? chosen : NULL, &position);
        if (!member || !is_declared(maker, member))
            return NULL;
        made->type.members[position.member].type = &member->type;
    }
    return made;
}

static struct layout *make_null(struct layout_maker *maker, const struct position *position)
{
    if (maker->marks_missing && maker->scopes.present == CTF_PAYLOAD && !position->outer) {
        struct layout *made = new_number(maker, STORE_MISSING, SPUR_KIND_UNSIGNED, 8);
        if (made)
            made->kind = SPUR_KIND_NULL;
        return made;
    }
    if (maker->dialect != CTF_DIALECT_2_PROPOSAL)
        WARN(maker, "null values were left out");
    struct layout *made = new_layout(maker, STORE_NOTHING, CTF_NULL, SPUR_KIND_NULL);
    if (made)
        made->type.align_bits = 1;
    return made;
}

static struct layout *make_chosen(struct layout_maker *maker, const struct spur_value *value,
                                  const struct position *position)
{
    if (!value)
        return new_number(maker, STORE_NEVER, SPUR_KIND_UNSIGNED, 8);
    WARN(maker, "variants and optional values that the dialect cannot select became plain fields");
    if (value->kind == SPUR_KIND_NULL)
        return make_null(maker, position);
    struct layout *made = make(maker, value->as.items->type, value->as.items, position);
    if (made && !made->chosen)
        made->chosen = value->as.items->type;
    return made;
}

/* Numbers with no declared type share one where they can, so that signs do not multiply classes. */
static struct layout *make_formless_number(struct layout_maker *maker,
                                           const struct spur_value *value,
                                           const struct position *position)
{
    if (value->kind == SPUR_KIND_FLOAT && !is_in_struct(position) && value->type->size_bits == 64)
        return new_number(maker, STORE_NUMBER, SPUR_KIND_FLOAT, 64);
    if (value->kind == SPUR_KIND_SIGNED ||
        (value->kind == SPUR_KIND_UNSIGNED && value->as.i64 >= 0))
        return new_number(maker, STORE_INTEGER, SPUR_KIND_SIGNED, 64);
    return NULL;
}

static struct layout *make_by_kind(struct layout_maker *maker, const struct spur_type *type,
                                   const struct spur_value *value, const struct position *position)
{
    struct layout *made;
    switch (type->kind) {
    case SPUR_KIND_BOOL:
        return make_boolean(maker);
    case SPUR_KIND_UNSIGNED:
    case SPUR_KIND_SIGNED:
        return make_integer(maker, type, value);
    case SPUR_KIND_FLOAT:
        return make_float(maker, type);
    case SPUR_KIND_STRING:
        return new_layout(maker, STORE_STRING, CTF_TERMINATED, SPUR_KIND_STRING);
    case SPUR_KIND_BLOB:
        return make_blob(maker, type, value, position);
    case SPUR_KIND_STRUCT:
        return make_struct(maker, type, value, position);
    case SPUR_KIND_ARRAY:
        return make_array(maker, type, value, position);
    case SPUR_KIND_VARIANT:
        made = make_variant(maker, type, value, position);
        return made || maker->failed ? made : make_chosen(maker, value, position);
    default:
        return make_null(maker, position);
    }
}

/* The value is NULL where there is no sample: in an empty array, or an option that was not chosen.
 */
static struct layout *make(struct layout_maker *maker, const struct spur_type *declared,
                           const struct spur_value *value, const struct position *position)
{
    struct layout *made;
    if (declared->flavor == FLAVOR_ANY) {
        if (!value)
            return new_number(maker, STORE_NEVER, SPUR_KIND_UNSIGNED, 8);
        bool has_labels = value->kind != SPUR_KIND_NULL && value->type->labels;
        if (has_labels)
            WARN(maker, "enumerations within values of no fixed type became plain numbers");
        if ((made = make_formless_number(maker, value, position)) || maker->failed)
            return made;
        declared = has_labels ? &plain_types[value->kind] : value->type;
    }
    if (value && value->kind == SPUR_KIND_NULL && declared->flavor != FLAVOR_OPTIONAL)
        return make_null(maker, position);
    made = make_by_kind(maker, declared, value, position);
    const struct ctf_type *stored = stored_form(maker, declared);
    if (made && stored && stored->save_slot != CTF_NO_SLOT)
        made->type.save_slot = stored->save_slot;
    if (made && stored) {
        /* A variant that became its option has those of both, and room for one's. */
        if ((made->type.attributes && stored->attributes) || made->type.member_attributes)
            WARN(maker, "variants that became plain fields lost attributes of unknown namespaces");
        made->type.attributes = stored->attributes ? stored->attributes : made->type.attributes;
        made->type.member_attributes = stored->member_attributes;
    }
    return made;
}

/* Those that readers would take for something else, or that the packets' own fields have. */
static bool reserve_packet_names(const struct layout_maker *maker, struct table *taken)
{
    static const char *const names[] = {
        "timestamp_begin", "timestamp_end",      "content_size",        "packet_size",
        "packet_seq_num",  "events_discarded",   "stream_packet_count", "stream_packet_count_bits",
        "checksum",        "compression_scheme", "encryption_scheme",   "checksum_scheme"};
    enum {
        SEAL_NAMES = 4
    };
    bool keeps_seal_names = !maker->is_sealed && maker->dialect != CTF_DIALECT_1_6;
    for (size_t i = 0; i < COUNT_OF(names) - (keeps_seal_names ? SEAL_NAMES : 0); i++)
        if (!table_put(taken, names[i], strlen(names[i]), (void *)1))
            return false;
    return true;
}

const struct layout *layout_of_scope(struct layout_maker *maker, enum ctf_scope_id scope,
                                     const struct layout_item *items, uint32_t count,
                                     const struct spur_value *values)
{
    struct layout *made = new_layout(maker, STORE_STRUCT, CTF_STRUCT, SPUR_KIND_STRUCT);
    struct table taken = {0};
    maker->scopes.present = scope;
    bool filled = made && give_members(maker, made, count) &&
                  (scope != CTF_PACKET_CONTEXT || reserve_packet_names(maker, &taken)) &&
                  fill_struct(maker, made, items, values, NULL, &taken);
    table_free(&taken);
    if (!filled)
        return NULL;
    maker->scopes.roots[scope] = &made->type;
    return made;
}

static void sign_text(const char *text, struct buffer *out)
{
    buffer_append(out, text ? text : "", text ? strlen(text) + 1 : 1);
}

void layout_sign(const struct layout *layout, bool exact, struct buffer *out)
{
    if (!layout) {
        buffer_puts(out, "-");
        return;
    }
    const struct ctf_type *type = &layout->type;
    const uint8_t small[] = {'+',
                             type->layout,
                             type->shown.kind,
                             type->shown.flavor,
                             type->shown.base,
                             type->source_scope,
                             exact ? layout->store : 0,
                             exact ? layout->kind : 0};
    const uint32_t middling[] = {type->shown.size_bits, type->member_count, type->source_slot,
                                 type->save_slot, exact ? layout->item : 0};
    const uint64_t large[] = {type->length, (uintptr_t)type->shown.labels,
                              exact ? (uintptr_t)layout->chosen : 0};
    buffer_append(out, small, sizeof small);
    buffer_append(out, middling, sizeof middling);
    buffer_append(out, large, sizeof large);
    sign_text(exact ? layout->item_name : NULL, out);
    for (uint32_t i = 0; i < type->member_count; i++) {
        const struct ctf_member *member = &type->members[i];
        sign_text(member->name, out);
        if (layout->store == STORE_VARIANT)
            buffer_append(out, &member->ranges, sizeof(const struct range *));
        layout_sign(layout_member(layout, i), exact, out);
    }
}
