/* What TSDL has between brackets: the lengths of arrays and the tags of variants. */
#include "formats/ctf/metadata/tsdl.h"

/* Returns how many parts of the path name a scope, or 0. */
static size_t match_scope(const char *path, uint8_t *scope)
{
    static const struct {
        const char *text;
        size_t part_count;
    } prefixes[CTF_SCOPE_COUNT] = {
        [CTF_PACKET_HEADER] = {"trace.packet.header.", 3},
        [CTF_PACKET_CONTEXT] = {"stream.packet.context.", 3},
        [CTF_EVENT_HEADER] = {"stream.event.header.", 3},
        [CTF_COMMON_CONTEXT] = {"stream.event.context.", 3},
        [CTF_SPECIFIC_CONTEXT] = {"event.context.", 2},
        [CTF_PAYLOAD] = {"event.fields.", 2},
    };
    for (int id = 0; id < CTF_SCOPE_COUNT; id++) {
        if (strncmp(path, prefixes[id].text, strlen(prefixes[id].text)) == 0) {
            *scope = id;
            return prefixes[id].part_count;
        }
    }
    return 0;
}

/*
 * Finds the nearest field declared so far with the path's first name. If the path is part of an
 * alias and leaves it, the alias stays bound to that field wherever it is used.
 */
static const struct draft *bind_location(const struct tsdl *parser, struct location *location)
{
    bool leaves_alias = false;
    for (const struct open_structure *open = parser->structure; open; open = open->outer) {
        const struct member_list *members = open->draft->members;
        uint32_t position = members_find(parser->builder, members, location->names[0]);
        leaves_alias |= open->in_alias;
        if (position != NO_MEMBER) {
            location->anchor = leaves_alias ? members : NULL;
            return members->items[position].type;
        }
    }
    return NULL;
}

/* The checks here catch what they can in types that no field ever has. */
static bool fill_location(struct tsdl *parser, const struct value *path, bool is_tag,
                          struct location *location)
{
    struct builder *builder = parser->builder;
    const struct symbol *first = parser->path.items[0];
    size_t prefix_count = first->keyword ? match_scope(path->text, &location->scope) : 0;
    if (!prefix_count && first->keyword > KEYWORD_C_TYPE)
        return reject(builder, path->at, "'%s' is not the name or path of a field", path->text);
    location->start = prefix_count ? START_AT_SCOPE : START_BY_SEARCH;
    location->at = path->at;
    location->name_count = (uint32_t)(parser->path.count - prefix_count);
    location->names = arena_copy(&builder->scratch, parser->path.items + prefix_count,
                                 location->name_count * sizeof *location->names);
    if (!location->names)
        return reject_memory(builder);
    if (prefix_count)
        return true;

    const struct draft *field = bind_location(parser, location);
    if (location->name_count > 1)
        return true;
    if (!field && (first->alias || first->keyword))
        return reject(builder, path->at, "'%s' is a type, but a field is needed here", path->text);
    if (field && is_tag && !field->type.shown.labels)
        return reject(builder, path->at, "the selector '%s' is not an enumeration", path->text);
    return true;
}

static const struct location *make_location(struct tsdl *parser, const struct value *path,
                                            bool is_tag)
{
    struct location *location = SCRATCH_NEW(parser->builder, struct location);
    return location && fill_location(parser, path, is_tag, location) ? location : NULL;
}

const struct location *tsdl_parse_tag(struct tsdl *parser)
{
    struct value value;
    if (!tsdl_parse_value(parser, NULL, &value))
        return NULL;
    if (value.kind == VALUE_NAME)
        return make_location(parser, &value, true);
    builder_report(parser->builder, SPUR_EINVALID, value.at,
                   "the tag of a variant must be the name of a field");
    return NULL;
}

bool tsdl_parse_dimension(struct tsdl *parser, struct dimension *dimension)
{
    struct value value;
    if (!tsdl_parse_value(parser, NULL, &value))
        return false;
    *dimension = (struct dimension){.at = value.at};
    if (value.kind == VALUE_NUMBER && value.number >= 0) {
        dimension->length = (uint64_t)value.number;
        return true;
    }
    if (value.kind != VALUE_NAME)
        return reject(parser->builder, value.at,
                      "a length must be the name of a field, or an integer that is not negative");
    if (parser->path.items[0]->keyword == KEYWORD_ENV && parser->path.count > 1) {
        dimension->length_entry = tsdl_join(parser, NULL, "", strchr(value.text, '.') + 1);
        return dimension->length_entry != NULL;
    }
    dimension->source = make_location(parser, &value, false);
    return dimension->source != NULL;
}

const struct draft *tsdl_make_array(struct tsdl *parser, const struct draft *element,
                                    const struct dimension *dimension)
{
    struct builder *builder = parser->builder;
    bool is_text = element->is_character && element->type.shown.size_bits == 8 &&
                   element->type.align_bits == 8;
    struct draft *draft = is_text ? draft_new(builder, dimension->at, CTF_BYTES, SPUR_KIND_STRING)
                                  : draft_new(builder, dimension->at, CTF_ARRAY, SPUR_KIND_ARRAY);
    if (!draft)
        return NULL;
    draft->type.length = dimension->length;
    draft->source = dimension->source;
    draft->length_entry = dimension->length_entry;
    struct draft_member member = {.type = element, .at = dimension->at};
    return is_text || draft_add_member(builder, draft, member) ? draft : NULL;
}
