#include "formats/ctf/metadata/draft.h"

#include <inttypes.h>

enum {
    /* Members from this position on are found through the builder's table. */
    SCANNED_MEMBERS = 32
};

struct member_key {
    const struct member_list *list;
    const struct symbol *name;
};

struct draft *draft_new(struct builder *builder, uint32_t at, enum ctf_layout layout,
                        enum spur_kind kind)
{
    struct draft *draft = SCRATCH_NEW(builder, struct draft);
    if (!draft)
        return NULL;
    bool is_whole_bytes =
        layout == CTF_VARIABLE_LENGTH || layout == CTF_TERMINATED || layout == CTF_BYTES;
    draft->type.shown.kind = kind;
    draft->type.shown.base = 10;
    draft->type.layout = layout;
    draft->type.align_bits = is_whole_bytes ? 8 : 1;
    draft->type.save_slot = draft->type.source_slot = CTF_NO_SLOT;
    draft->at = at;
    draft->depth = draft->expanded_count = 1;
    return draft;
}

struct draft *draft_copy(struct builder *builder, const struct draft *draft)
{
    return builder_checked(builder, arena_copy(&builder->scratch, draft, sizeof *draft));
}

/* Makes room for one more item in an array whose capacity is its count, up to a power of two. */
static void *make_room(struct builder *builder, struct arena *arena, void *items, uint32_t count,
                       size_t item_bytes)
{
    if (count & (count - 1))
        return items;
    void *larger =
        builder_checked(builder, arena_take(arena, (count ? 2 * count : 1) * item_bytes));
    return larger && count ? memcpy(larger, items, count * item_bytes) : larger;
}

uint32_t members_find(const struct builder *builder, const struct member_list *list,
                      const struct symbol *name)
{
    uint32_t count = list ? list->count : 0;
    for (uint32_t i = 0; i < MIN(count, SCANNED_MEMBERS); i++)
        if (list->items[i].name == name)
            return i;
    if (count <= SCANNED_MEMBERS)
        return NO_MEMBER;
    struct member_key key = {list, name};
    void *position = table_get(&builder->members, &key, sizeof key);
    return position ? (uint32_t)(uintptr_t)position : NO_MEMBER;
}

static struct draft_member *append(struct builder *builder, struct draft *draft,
                                   struct draft_member member)
{
    if (!draft->members)
        draft->members = SCRATCH_NEW(builder, struct member_list);
    struct member_list *list = draft->members;
    if (!list)
        return NULL;
    struct draft_member *items =
        make_room(builder, &builder->scratch, list->items, list->count, sizeof *items);
    if (!items)
        return NULL;
    struct member_key key = {list, member.name};
    if (member.name && list->count >= SCANNED_MEMBERS &&
        !table_put(&builder->members, &key, sizeof key, (void *)(uintptr_t)list->count)) {
        builder_report_memory(builder);
        return NULL;
    }
    member.shown_name = member.name ? member.name->text : member.shown_name;
    list->items = items;
    items[list->count] = member;
    return &items[list->count++];
}

bool draft_add_member(struct builder *builder, struct draft *draft, struct draft_member member)
{
    struct ctf_type *type = &draft->type;
    if (member.name && members_find(builder, draft->members, member.name) != NO_MEMBER)
        return reject(builder, member.at, "there is already %s named '%s'",
                      ctf_has_named_members(type) ? "a member" : "an option", member.name->text);
    if (type->layout == CTF_STRUCT || type->layout == CTF_ARRAY)
        type->align_bits = MAX(type->align_bits, member.type->type.align_bits);
    type->member_count++;
    draft->depth = MAX(draft->depth, member.type->depth + 1);
    draft->expanded_count =
        MIN(draft->expanded_count + member.type->expanded_count, LIMIT_EXPANDED_TYPES + 1u);
    return check_depth(builder, member.at, draft->depth) && append(builder, draft, member);
}

struct draft_member *draft_label(struct builder *builder, struct draft *draft, struct symbol *name)
{
    uint32_t position = members_find(builder, draft->members, name);
    if (position != NO_MEMBER)
        return &draft->members->items[position];
    return append(builder, draft, (struct draft_member){.name = name});
}

bool member_add_range(struct builder *builder, struct draft_member *member, struct range range)
{
    member->ranges = make_room(builder, &builder->schema->arena, member->ranges,
                               member->range_count, sizeof range);
    if (!member->ranges)
        return false;
    member->ranges[member->range_count++] = range;
    return true;
}

bool draft_finish_labels(struct builder *builder, struct draft *draft)
{
    const struct member_list *list = draft->members;
    if (!list)
        return true;
    struct label *labels = SCHEMA_ARRAY(builder, struct label, list->count);
    if (!labels)
        return false;
    for (uint32_t i = 0; i < list->count; i++) {
        const struct draft_member *label = &list->items[i];
        labels[i] = (struct label){label->shown_name, label->ranges, label->range_count};
    }
    struct spur_type *shown = &draft->type.shown;
    shown->labels =
        labels_new(&builder->schema->arena, labels, list->count, shown->kind == SPUR_KIND_SIGNED);
    return shown->labels || reject_memory(builder);
}

bool check_depth(struct builder *builder, uint32_t at, uint32_t depth)
{
    return depth <= LIMIT_NESTING_DEPTH ||
           reject_as(builder, SPUR_ELIMIT, at, "the nesting is deeper than the limit of %d levels",
                     LIMIT_NESTING_DEPTH);
}

bool check_alignment(struct builder *builder, uint32_t at, uint64_t align_bits)
{
    if (align_bits == 0 || align_bits & (align_bits - 1))
        return reject(builder, at, "the alignment %" PRIu64 " is not a power of two", align_bits);
    return align_bits <= LIMIT_ALIGNMENT_BITS ||
           reject_as(builder, SPUR_ELIMIT, at,
                     "the alignment %" PRIu64 " is past the limit of %d bits", align_bits,
                     LIMIT_ALIGNMENT_BITS);
}

bool check_float_size(struct builder *builder, uint32_t at, uint64_t size_bits)
{
    if (size_bits > 128 && size_bits % 32 == 0)
        return reject_as(builder, SPUR_EUNSUPPORTED, at,
                         "floating-point numbers of more than 128 bits are not supported");
    return size_bits == 16 || size_bits == 32 || size_bits == 64 || size_bits == 128 ||
           reject(builder, at, "a floating-point number must have 16, 32, 64 or 128 bits");
}

bool check_scalar_size(struct builder *builder, uint32_t at, uint64_t size_bits)
{
    if (size_bits == 0)
        return reject(builder, at, "a field cannot have a size of 0 bits");
    return size_bits <= LIMIT_SCALAR_BITS ||
           reject_as(builder, SPUR_ELIMIT, at, "the size %" PRIu64 " is past the limit of %d bits",
                     size_bits, LIMIT_SCALAR_BITS);
}
