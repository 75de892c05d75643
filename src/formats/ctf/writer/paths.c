#include "formats/ctf/writer/paths.h"

/* Searches the first members of a compound, the nearest first, and adds the steps taken. */
static bool search(const struct ctf_type *compound, uint32_t count, uint32_t slot,
                   bool into_variants, struct path *path)
{
    bool is_struct = compound->layout == CTF_STRUCT;
    for (uint32_t i = count; i-- > 0;) {
        const struct ctf_type *type = compound->members[i].type;
        if (is_struct)
            path->steps[path->count++] = &compound->members[i];
        bool is_open =
            type->layout == CTF_STRUCT ||
            (into_variants && (type->layout == CTF_VARIANT || type->layout == CTF_OPTIONAL));
        if (type->save_slot == slot ||
            (is_open && search(type, type->member_count, slot, into_variants, path)))
            return true;
        path->count -= is_struct;
    }
    return false;
}

static void add_steps_to(const struct position *position, struct path *path)
{
    if (!position)
        return;
    add_steps_to(position->outer, path);
    if (position->compound->layout == CTF_STRUCT)
        path->steps[path->count++] = &position->compound->members[position->member];
    else
        path->is_plain = false;
}

/* Readers differ on whether a later member hides a name too, so any of that name counts. */
static bool is_hidden_by(const struct position *inner, const struct position *outer,
                         const char *name)
{
    for (; inner != outer; inner = inner->outer)
        for (uint32_t i = 0; i < inner->compound->member_count; i++)
            if (inner->compound->members[i].name &&
                strcmp(inner->compound->members[i].name, name) == 0)
                return true;
    return false;
}

bool path_find(const struct scope_roots *scopes, const struct position *position,
               const struct ctf_type *user, bool into_variants, struct path *path)
{
    path->scope = user->source_scope;
    path->count = 0;
    path->is_plain = true;
    path->is_adjacent = false;
    if (path->scope != scopes->present) {
        const struct ctf_type *root = scopes->roots[path->scope];
        bool found =
            root && search(root, root->member_count, user->source_slot, into_variants, path);
        path->relative_from = path->count;
        return found;
    }
    for (const struct position *around = position; around; around = around->outer) {
        if (around->compound->layout != CTF_STRUCT)
            continue;
        path->count = 0;
        path->is_plain = true;
        add_steps_to(around->outer, path);
        uint32_t first = path->count;
        if (!search(around->compound, around->member, user->source_slot, into_variants, path))
            continue;
        path->relative_from =
            is_hidden_by(position, around, path->steps[first]->name) ? path->count : first;
        path->is_adjacent =
            around == position &&
            path->steps[path->count - 1] == &around->compound->members[around->member - 1];
        return true;
    }
    return false;
}

const char *option_label(const struct ctf_type *selector, const struct ctf_member *option)
{
    const struct labels *labels = selector->shown.labels;
    if (!labels || option->range_count == 0)
        return NULL;
    for (uint32_t i = labels_find(labels, option->ranges->low, 0); i < labels->count;
         i = labels_find(labels, option->ranges->low, i + 1)) {
        const struct label *label = &labels->items[i];
        if (label->range_count == option->range_count &&
            memcmp(label->ranges, option->ranges, label->range_count * sizeof *label->ranges) == 0)
            return label->name;
    }
    return NULL;
}

struct scope_roots scope_roots_of(const struct ctf_schema *schema,
                                  const struct ctf_stream_class *stream,
                                  const struct ctf_event_class *event)
{
    return (struct scope_roots){
        {schema->packet_header.root, stream ? stream->packet_context.root : NULL,
         stream ? stream->event_header.root : NULL, stream ? stream->common_context.root : NULL,
         event ? event->specific_context.root : NULL, event ? event->payload.root : NULL},
        CTF_PACKET_HEADER};
}
