#include "import/enumerations.h"

#include "model/formless.h"

enum {
    MOST_ENTRY_BYTES = 1 << 20,
    MOST_MEANINGS = 1 << 18,
};

bool enumerations_declare(struct enumerations *all, enum value_tag tag, struct literal member,
                          struct literal label, uint64_t value)
{
    struct buffer *entries = &all->entries;
    size_t start = entries->size;
    buffer_append(entries, &(uint8_t){tag}, 1);
    pack_name(entries, member);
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

/* Finds the first type in which the number has those labels, or none yet. It is TAG_STRUCT past a
 * limit. */
static bool find_tag(struct enumerations *all, struct literal member,
                     const struct spur_value *value, enum value_tag *tag)
{
    const struct labels *labels = value->type->labels;
    uint64_t key = hash_bytes(member.text, member.size);
    uintptr_t hash = 1;
    for (uint32_t i = 0; i < labels->count; i++)
        hash =
            hash_word(hash + hash_bytes(labels->items[i].name, strlen(labels->items[i].name))) | 1;
    for (*tag = TAG_LABELLED + !labels->is_signed; *tag <= TAG_LAST_LABELLED; *tag += 2) {
        void **meaning = table_find_pair(&all->meanings, key + *tag, value->as.u64);
        if (meaning && *meaning == (void *)hash)
            return true;
        if (!meaning)
            break;
    }
    if (*tag > TAG_LAST_LABELLED || all->entries.size > MOST_ENTRY_BYTES ||
        all->meanings.count >= MOST_MEANINGS) {
        *tag = TAG_STRUCT;
        return true;
    }
    for (uint32_t i = 0; i < labels->count; i++)
        if (!enumerations_declare(all, *tag, member, text_of(labels->items[i].name), value->as.u64))
            return false;
    void **meaning = table_slot_pair(&all->meanings, key + *tag, value->as.u64);
    return meaning && (*meaning = (void *)hash);
}

bool enumerations_take(struct enumerations *all, struct draft *draft, struct draft_scope *scope,
                       struct literal member)
{
    struct spur_value value;
    enum value_tag tag = TAG_STRUCT;
    if (scope->values.failed || LIKELY(scope->values.data[scope->named_bytes] != TAG_STRUCT))
        return true;
    if (!packed_decode(scope->values.data + scope->named_bytes, &value, &draft->arena) ||
        (value.type->labels && !find_tag(all, member, &value, &tag)))
        return false;
    if (tag != TAG_STRUCT) {
        draft_drop(scope);
        pack_number(&scope->values, tag, value.as.u64);
    }
    return true;
}

struct gathered_label {
    const char *name;
    VECTOR(struct range) ranges;
    struct gathered_label *next;
};

struct gathered_type {
    struct spur_type type;
    enum value_tag tag;
    struct gathered_label *first, **end;
    uint32_t count;
};

static bool gather(struct enumerations *all, const char *key, const char *name, uint64_t value)
{
    struct arena *arena = &all->types.keys;
    void **slot = table_slot_pair(&all->types, (uint8_t)*key, hash_bytes(key + 1, strlen(key + 1)));
    if (!slot || (!*slot && !(*slot = ARENA_NEW(arena, struct gathered_type))))
        return false;
    struct gathered_type *type = *slot;
    type->tag = (uint8_t)*key;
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
    type->type = *packed_type(type->tag);
    return labels && (type->type.labels = labels_new(arena, labels, type->count,
                                                     type->type.kind == SPUR_KIND_SIGNED));
}

bool enumerations_restore(struct enumerations *all, struct literal entries)
{
    uint64_t value;
    for (const char *key = entries.text, *name; key < entries.text + entries.size;
         key = name + strlen(name) + 1 + sizeof value) {
        name = key + strlen(key) + 1;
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

const struct spur_type *enumerations_find(const struct enumerations *all, enum value_tag tag,
                                          const char *member)
{
    static const struct labels none[] = {{.is_signed = true}, {.is_signed = false}};
    static const struct spur_type unlabelled[] = {
        {SPUR_KIND_SIGNED, .size_bits = 64, .base = 10, .labels = &none[0]},
        {SPUR_KIND_UNSIGNED, .size_bits = 64, .base = 10, .labels = &none[1]}};
    void **slot = table_find_pair(&all->types, tag, hash_bytes(member, strlen(member)));
    return slot ? &((const struct gathered_type *)*slot)->type : &unlabelled[!tag_is_signed(tag)];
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
