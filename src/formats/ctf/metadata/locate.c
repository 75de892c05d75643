/*
 * From the locations of lengths and selectors to slots.
 *
 * A path passes through variants, so it may lead to several fields. All fields with the same names
 * from the root of their scope get the same slot. That is safe because any two of them lie in
 * different options of one variant, and so are never both current.
 */
#include "formats/ctf/metadata/compile.h"

#include <stdio.h>

enum {
    /* Many locations through one wide variant would otherwise take quadratic time. */
    MOST_SEARCH_STEPS = 8 * LIMIT_EXPANDED_TYPES,
};

#define FINISHED UINT32_MAX

/* Stands for a sequence of member names from the root of a scope. */
struct path_node {
    uint32_t slot;
};

/* A field on the way. */
struct place {
    const struct draft *draft;
    struct ctf_type *type;
    uint32_t frame; /* FINISHED unless the field encloses the one being compiled */
    struct path_node *node;
};

struct search {
    struct compiler *compiler;
    const struct location *location;
    bool is_length; /* else a selector */
    bool found_signed;
    enum ctf_scope_id scope_id;
    struct place found; /* the last field that the path led to */
    uint32_t found_count;
    uint32_t optional_depth; /* above 0, leading nowhere is no fault */
};

COLD PRINTF_LIKE(3, 4) static void report(const struct search *search, int code, const char *format,
                                          ...)
{
    const struct location *location = search->location;
    if (search->optional_depth && code == SPUR_EINVALID)
        return;
    char path[200] = "";
    for (size_t i = 0, size = 0; i < location->name_count && size < sizeof path; i++)
        size += (size_t)snprintf(path + size, sizeof path - size, "%s%s", i ? "." : "",
                                 location->names[i]->text);
    struct spur_error cause;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&cause, code, format, arguments);
    va_end(arguments);
    builder_report(search->compiler->builder, code, location->at, "the %s '%s' %s",
                   search->is_length ? "length" : "selector", path, cause.message);
}

#define reject_path(search, ...) (report(search, SPUR_EINVALID, __VA_ARGS__), false)

static bool count_step(struct search *search)
{
    if (++search->compiler->search_steps <= MOST_SEARCH_STEPS)
        return true;
    report(search, SPUR_ELIMIT, "takes the search for fields past its limit of %d steps",
           MOST_SEARCH_STEPS);
    return false;
}

static struct path_node *new_node(struct compiler *compiler)
{
    struct path_node *node = SCRATCH_NEW(compiler->builder, struct path_node);
    if (node)
        node->slot = CTF_NO_SLOT;
    return node;
}

/* Nodes are NULL when memory ran out. That passes down the path and is caught at its end. */
static struct path_node *child_node(struct compiler *compiler, const struct path_node *parent,
                                    const struct symbol *name)
{
    if (!parent)
        return NULL;
    const void *key[] = {parent, name};
    void **slot =
        builder_checked(compiler->builder, table_slot(&compiler->path_nodes, key, sizeof key));
    if (slot && !*slot)
        *slot = new_node(compiler);
    return slot ? *slot : NULL;
}

static struct path_node *root_node(struct compiler *compiler, enum ctf_scope_id id)
{
    if (!compiler->scopes[id].node)
        compiler->scopes[id].node = new_node(compiler);
    return compiler->scopes[id].node;
}

static const struct symbol *inward_name(const struct frame *frame)
{
    return frame->draft->members->items[frame->position].name;
}

static struct path_node *frame_node(struct compiler *compiler, uint32_t index)
{
    if (index == 0)
        return root_node(compiler, compiler->scope_id);
    struct frame *frame = &compiler->frames[index];
    if (!frame->node) {
        frame->node = frame_node(compiler, index - 1);
        if (ctf_has_named_members(frame[-1].type))
            frame->node = child_node(compiler, frame->node, inward_name(frame - 1));
    }
    return frame->node;
}

static struct place frame_place(struct compiler *compiler, uint32_t index)
{
    const struct frame *frame = &compiler->frames[index];
    return (struct place){frame->draft, frame->type, index, frame_node(compiler, index)};
}

static bool has_same_labels(const struct labels *a, const struct labels *b)
{
    if (!a || !b || a->count != b->count || a->is_signed != b->is_signed)
        return false;
    for (uint32_t i = 0; a != b && i < a->count; i++) {
        const struct label *left = &a->items[i], *right = &b->items[i];
        if (left->name != right->name || left->range_count != right->range_count ||
            (left->range_count &&
             memcmp(left->ranges, right->ranges, left->range_count * sizeof *left->ranges) != 0))
            return false;
    }
    return true;
}

/* Whether the field can serve, along with those that the path has led to in other options. */
static bool suits_dynamic_path(struct search *search, const struct ctf_type *type)
{
    if (search->is_length)
        return type_is_integer(type) || reject_path(search, "is not an integer");
    if (!type->shown.labels)
        return reject_path(search, "is not an enumeration");
    if (!search->found_count ||
        has_same_labels(search->found.type->shown.labels, type->shown.labels))
        return true;
    report(search, SPUR_EUNSUPPORTED, "leads to enumerations that differ, which is not supported");
    return false;
}

static bool arrive(struct search *search, struct place place)
{
    const struct spur_type *shown = &place.type->shown;
    bool is_dynamic = search->compiler->dialect->has_dynamic_paths;
    if (is_dynamic && !suits_dynamic_path(search, place.type))
        return false;
    if (!type_is_integer(place.type) && shown->kind != SPUR_KIND_BOOL)
        return reject_path(search, "is not an integer");
    if (shown->size_bits > 64) {
        report(search, SPUR_EUNSUPPORTED, "is wider than 64 bits, which is not supported");
        return false;
    }
    if (search->found_count++ && !is_dynamic && search->found.type->shown.kind != shown->kind)
        return reject_path(search, "leads to fields that are not all unsigned, signed or boolean");
    if (!place.node)
        return false;
    if (place.node->slot == CTF_NO_SLOT)
        place.node->slot = search->compiler->scopes[search->scope_id].scope->slot_count++;
    place.type->save_slot = place.node->slot;
    search->found = place;
    search->found_signed |= shown->kind == SPUR_KIND_SIGNED;
    return true;
}

static bool follow(struct search *search, struct place place, uint32_t step);

static bool follow_member(struct search *search, struct place parent, uint32_t position,
                          uint32_t step)
{
    struct compiler *compiler = search->compiler;
    const struct draft_member *member = &parent.draft->members->items[position];
    struct place place = {member->type, parent.type->members[position].type, FINISHED, parent.node};
    if (ctf_has_named_members(parent.type))
        place.node = child_node(compiler, parent.node, member->name);
    if (parent.frame != FINISHED && position >= compiler->frames[parent.frame].position) {
        place.frame = parent.frame + 1;
        if (position > compiler->frames[parent.frame].position || place.frame == compiler->depth)
            return reject_path(search, "does not come before the field that needs it");
    }
    return follow(search, place, step);
}

/* Passes into the present element or option of something that encloses the field. */
static bool follow_inward(struct search *search, struct place place, uint32_t step)
{
    const struct location *location = search->location;
    const struct frame *frame = &search->compiler->frames[place.frame];
    const struct dialect *dialect = search->compiler->dialect;
    bool names_option = dialect->selects_by_label && !dialect->has_dynamic_paths &&
                        step + 1 < location->name_count &&
                        location->names[step] == inward_name(frame);
    return follow_member(search, place, frame->position, step + names_option);
}

static bool follow_some_options(struct search *search, struct place variant, uint32_t step)
{
    uint32_t found_before = search->found_count;
    search->optional_depth++;
    for (uint32_t i = 0; i < variant.type->member_count && !search->compiler->builder->failed; i++)
        follow_member(search, variant, i, step);
    search->optional_depth--;
    return !search->compiler->builder->failed &&
           (search->found_count > found_before ||
            reject_path(search, "leads to no fitting field in any choice of a variant"));
}

static bool follow(struct search *search, struct place place, uint32_t step)
{
    const struct location *location = search->location;
    enum ctf_layout layout = place.type->layout;
    if (!count_step(search))
        return false;
    if (place.draft->is_wrapper)
        return follow_member(search, place, 0, step);
    if (place.frame != FINISHED && !ctf_has_named_members(place.type))
        return follow_inward(search, place, step);
    if (layout == CTF_VARIANT && search->compiler->dialect->has_dynamic_paths)
        return follow_some_options(search, place, step);
    if (layout == CTF_VARIANT || layout == CTF_OPTIONAL) {
        for (uint32_t i = 0; i < place.type->member_count; i++)
            if (!follow_member(search, place, i, step))
                return false;
        return true;
    }
    if (step == location->name_count)
        return arrive(search, place);
    const struct symbol *name = location->names[step];
    if (!ctf_has_named_members(place.type))
        return reject_path(search, "seeks '%s' in something that is not a structure", name->text);
    uint32_t position = members_find(search->compiler->builder, place.draft->members, name);
    if (position == NO_MEMBER)
        return reject_path(search, "is not found: the structure has no member '%s'", name->text);
    return follow_member(search, place, position, step + 1);
}

static bool follow_from_scope(struct search *search, enum ctf_scope_id id)
{
    struct compiler *compiler = search->compiler;
    if (id > compiler->scope_id)
        return reject_path(search, "is in the %s, which comes after the %s", scope_name(id),
                           scope_name(compiler->scope_id));
    const struct open_scope *open = &compiler->scopes[id];
    if (!open->draft)
        return reject_path(search, "is in the %s, but there is none", scope_name(id));
    search->scope_id = id;
    struct place root = {open->draft, open->scope->root, id == compiler->scope_id ? 0 : FINISHED,
                         root_node(compiler, id)};
    return follow(search, root, 0);
}

static bool follow_from_structure(struct search *search)
{
    struct compiler *compiler = search->compiler;
    uint32_t levels_up = search->location->levels_up;
    for (uint32_t i = compiler->depth; i-- > 0 && count_step(search);)
        if (compiler->frames[i].type->layout == CTF_STRUCT && levels_up-- == 0)
            return follow(search, frame_place(compiler, i), 0);
    return reject_path(search, "is sought above the root of the %s",
                       scope_name(compiler->scope_id));
}

static bool starts_in_frame(const struct search *search, const struct frame *frame)
{
    const struct location *location = search->location;
    if (location->anchor)
        return frame->draft->members == location->anchor;
    if (search->compiler->dialect->has_dynamic_paths &&
        (frame->draft->is_wrapper || !ctf_has_named_members(frame->type)))
        return false;
    /* An enclosing field is no number, but it may hold one. */
    if (inward_name(frame) == location->names[0])
        return location->name_count > 1;
    return ctf_has_named_members(frame->type) &&
           members_find(search->compiler->builder, frame->draft->members, location->names[0]) <
               frame->position;
}

static bool follow_by_search(struct search *search)
{
    struct compiler *compiler = search->compiler;
    const struct location *location = search->location;
    for (uint32_t i = compiler->depth; i-- > 0;) {
        if (!count_step(search))
            return false;
        if (starts_in_frame(search, &compiler->frames[i]))
            return follow(search, frame_place(compiler, i), 0);
    }
    /* The specification's text forbids this, but one of its examples does it. */
    for (unsigned id = compiler->scope_id; !compiler->dialect->has_dynamic_paths && id-- > 0;) {
        const struct draft *root = compiler->scopes[id].draft;
        if (root &&
            members_find(compiler->builder, root->members, location->names[0]) != NO_MEMBER) {
            builder_warn(compiler->builder, location->at,
                         "'%s' is taken from the %s; other readers need its full path",
                         location->names[0]->text, scope_name(id));
            return follow_from_scope(search, id);
        }
    }
    return reject_path(search, "names no earlier field");
}

/* An option may have an underscore that its label lacks, since readers drop it. */
static uint32_t find_label(const struct builder *builder, const struct member_list *labels,
                           const struct member_list *options, const struct symbol *name)
{
    uint32_t position = members_find(builder, labels, name);
    if (position == NO_MEMBER && name->bare &&
        members_find(builder, options, name->bare) == NO_MEMBER)
        return members_find(builder, labels, name->bare);
    return position;
}

static bool select_by_label(struct search *search, const struct draft *draft, struct ctf_type *type)
{
    struct builder *builder = search->compiler->builder;
    const struct member_list *labels = search->found.draft->members;
    bool is_dynamic = search->compiler->dialect->has_dynamic_paths;
    if ((search->found_count > 1 && !is_dynamic) || !labels)
        return reject_path(search, "is not an enumeration");
    for (uint32_t i = 0; i < type->member_count; i++) {
        const struct draft_member *option = &draft->members->items[i];
        uint32_t position = find_label(builder, labels, draft->members, option->name);
        if (position == NO_MEMBER && is_dynamic)
            return reject(builder, option->at,
                          "the choice '%s' is not a label of the variant's tag",
                          option->name->text);
        if (position == NO_MEMBER) {
            builder_warn(builder, option->at, "no label of the variant's tag selects option '%s'",
                         option->name->text);
            continue;
        }
        type->members[i].ranges = labels->items[position].ranges;
        type->members[i].range_count = labels->items[position].range_count;
    }
    return true;
}

static bool select_by_range(struct search *search, const struct draft *draft, struct ctf_type *type)
{
    static const struct range only_true = {1, 1};
    struct ctf_member *first = &type->members[0];
    if (search->found.type->shown.kind == SPUR_KIND_BOOL) {
        if (type->layout != CTF_OPTIONAL)
            return reject_path(search, "is a boolean, but a variant needs an integer");
        if (first->range_count)
            builder_warn(search->compiler->builder, draft->at,
                         "ignoring the ranges of an optional field whose selector is a boolean");
        first->ranges = &only_true;
        first->range_count = 1;
        return true;
    }
    if (first->range_count == 0)
        return reject_path(search, "is an integer, so the optional field needs ranges");
    if (type->source_signed ? draft->needs_unsigned : draft->needs_signed)
        return reject_path(search, "is %s, and cannot reach all the ranges that it selects by",
                           type->source_signed ? "signed" : "unsigned");
    return true;
}

bool locate_source(struct compiler *compiler, const struct draft *draft, struct ctf_type *type)
{
    const struct location *location = draft->source;
    bool is_length = type->layout == CTF_ARRAY || type->layout == CTF_BYTES;
    struct search search = {
        .compiler = compiler,
        .location = location,
        .is_length = is_length,
        .scope_id = compiler->scope_id,
    };
    bool found = location->start == START_AT_SCOPE ? follow_from_scope(&search, location->scope)
                 : location->start == START_AT_STRUCTURE ? follow_from_structure(&search)
                                                         : follow_by_search(&search);
    if (!found || !search.found.type)
        return false;
    const struct ctf_type *source = search.found.type;
    type->source_scope = search.scope_id;
    type->source_slot = source->save_slot;
    type->source_signed = search.found_signed;
    if (is_length)
        return source->shown.kind == SPUR_KIND_UNSIGNED || compiler->dialect->has_dynamic_paths ||
               reject_path(&search, "is not an unsigned integer");
    return compiler->dialect->selects_by_label ? select_by_label(&search, draft, type)
                                               : select_by_range(&search, draft, type);
}
