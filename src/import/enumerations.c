#include "import/enumerations.h"

#include "model/formless.h"

enum {
    MOST_ENTRY_BYTES = 1 << 20,
    LONGEST_KEY_BYTES = 512,
};

/* Returns its size, or 0 if it is too long. */
static size_t make_key(char key[LONGEST_KEY_BYTES], struct literal event, struct literal member)
{
    if (!event.size || !member.size || event.size + member.size + 2 > LONGEST_KEY_BYTES ||
        memchr(event.text, '\0', event.size) || memchr(member.text, '\0', member.size))
        return 0;
    char *out = PUT(mempcpy(key, event.text, event.size), "\0");
    return (size_t)(PUT(mempcpy(out, member.text, member.size), "\0") - key);
}

static bool is_labelled(const struct spur_value *value)
{
    const struct spur_value *items = value->as.items;
    bool is_so = value->count == 2 && strcmp(value->type->members[0].name, "value") == 0 &&
                 strcmp(value->type->members[1].name, "labels") == 0 &&
                 items[0].kind == SPUR_KIND_SIGNED && items[1].kind == SPUR_KIND_ARRAY;
    for (uint32_t i = 0; is_so && i < items[1].count; i++)
        is_so = items[1].as.items[i].kind == SPUR_KIND_STRING;
    return is_so;
}

static bool note_label(struct enumerations *all, const char *key, size_t key_size,
                       struct literal label, uint64_t value)
{
    struct buffer *entries = &all->entries;
    size_t start = entries->size;
    buffer_append(entries, key, key_size);
    pack_name(entries, label);
    buffer_append(entries, &value, sizeof value);
    void **slot = entries->failed
                      ? NULL
                      : table_slot(&all->seen, entries->data + start, entries->size - start);
    if (!slot)
        return false;
    entries->size = *slot ? start : entries->size;
    *slot = all;
    return true;
}

bool enumerations_declare(struct enumerations *all, struct literal event, struct literal member,
                          struct literal label, uint64_t value)
{
    char key[LONGEST_KEY_BYTES];
    size_t size = make_key(key, event, member);
    return !size || note_label(all, key, size, label, value);
}

bool enumerations_take(struct enumerations *all, struct draft *draft, struct draft_scope *scope,
                       struct literal member)
{
    char key[LONGEST_KEY_BYTES];
    struct spur_value value;
    struct buffer *entries = &all->entries;
    if (scope->values.failed || LIKELY(scope->values.data[scope->named_bytes] != TAG_STRUCT) ||
        entries->size > MOST_ENTRY_BYTES || all->meanings.count > MOST_ENTRY_BYTES / 4)
        return true;
    if (!packed_decode(scope->values.data + scope->named_bytes, &value, &draft->arena))
        return false;
    size_t size = is_labelled(&value) ? make_key(key, draft->name, member) : 0;
    if (!size || (!value.as.items[1].count && !table_get(&all->seen, key, size)))
        return true;
    const struct spur_value *number = &value.as.items[0], *labels = &value.as.items[1];
    void **meaning = table_slot_pair(&all->meanings, hash_bytes(key, size), number->as.u64);
    uintptr_t hash = hash_bytes(scope->values.data + scope->named_bytes,
                                scope->values.size - scope->named_bytes) |
                     1;
    if (!meaning)
        return false;
    /* Another trace's events of that name may give the number other labels. */
    if (*meaning && *meaning != (void *)hash)
        return true;
    *meaning = (void *)hash;
    for (const struct spur_value *label = labels->as.items;
         label < labels->as.items + labels->count; label++)
        if (!note_label(all, key, size, (struct literal){label->as.text, label->count},
                        number->as.u64))
            return false;
    draft_drop(scope);
    pack_number(&scope->values, TAG_LABELLED, number->as.u64);
    return table_put(&all->seen, key, size, all);
}

struct gathered_label {
    const char *name;
    VECTOR(struct range) ranges;
    struct gathered_label *next;
};

struct gathered_type {
    struct spur_type type;
    struct gathered_label *first, **end;
    uint32_t count;
};

static bool gather(struct enumerations *all, const char *key, const char *name, uint64_t value)
{
    struct arena *arena = &all->types.keys;
    void **slot = table_slot(&all->types, key, (size_t)(name - key));
    if (!slot || (!*slot && !(*slot = ARENA_NEW(arena, struct gathered_type))))
        return false;
    struct gathered_type *type = *slot;
    if (!(slot = table_slot(&all->seen, key, (size_t)(name - key) + strlen(name))))
        return false;
    struct gathered_label *label = *slot;
    if (!label) {
        if (!(*slot = label = ARENA_NEW(arena, struct gathered_label)))
            return false;
        label->name = name;
        *(type->count++ ? type->end : &type->first) = label;
        type->end = &label->next;
    }
    return VECTOR_PUSH(&label->ranges, (struct range){value, value});
}

static bool finish_type(struct gathered_type *type, struct arena *arena)
{
    struct label *labels = ARENA_ARRAY(arena, struct label, type->count), *next = labels;
    for (const struct gathered_label *label = type->first; labels && label; label = label->next)
        *next++ = (struct label){label->name, label->ranges.items, (uint32_t)label->ranges.count};
    type->type = plain_types[SPUR_KIND_SIGNED];
    return labels && (type->type.labels = labels_new(arena, labels, type->count, true));
}

bool enumerations_restore(struct enumerations *all, struct literal entries)
{
    uint64_t value;
    for (const char *key = entries.text, *name; key < entries.text + entries.size;
         key = name + strlen(name) + 1 + sizeof value) {
        name = key + strlen(key) + 1;
        name += strlen(name) + 1;
        memcpy(&value, name + strlen(name) + 1, sizeof value);
        if (!gather(all, key, name, value))
            return false;
    }
    size_t at = 0;
    for (void **slot; (slot = table_next(&all->types, &at));)
        if (!finish_type(*slot, &all->types.keys))
            return false;
    return true;
}

const struct spur_type *enumerations_find(const struct enumerations *all, const char *event,
                                          const char *member)
{
    char key[LONGEST_KEY_BYTES];
    const struct gathered_type *type =
        table_get(&all->types, key, make_key(key, text_of(event), text_of(member)));
    return type ? &type->type : &plain_types[SPUR_KIND_SIGNED];
}

void enumerations_free(struct enumerations *all)
{
    size_t at = 0;
    for (void **slot; (slot = table_next(&all->types, &at));)
        for (struct gathered_label *label = *slot ? ((struct gathered_type *)*slot)->first : NULL;
             label; label = label->next)
            VECTOR_FREE(&label->ranges);
    table_free(&all->seen);
    table_free(&all->meanings);
    table_free(&all->types);
    buffer_free(&all->entries);
}
