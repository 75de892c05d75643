#include "query/spans/stacks.h"

#include "base/table.h"

enum {
    FIRST_BUCKETS = 256
};

static bool grow(struct stacks *stacks)
{
    size_t count = stacks->bucket_count ? 2 * stacks->bucket_count : FIRST_BUCKETS;
    struct open_begin **buckets = calloc(count, sizeof(struct open_begin *));
    if (!buckets)
        return false;
    for (size_t i = 0; i < stacks->bucket_count; i++)
        for (struct open_begin *top; (top = stacks->buckets[i]);) {
            stacks->buckets[i] = top->next;
            top->next = buckets[top->hash & (count - 1)];
            buckets[top->hash & (count - 1)] = top;
        }
    free(stacks->buckets);
    stacks->buckets = buckets;
    stacks->bucket_count = count;
    return true;
}

struct open_begin **stacks_find(struct stacks *stacks, const struct buffer *key)
{
    if (key->failed || (stacks->count >= stacks->bucket_count && !grow(stacks)))
        return NULL;
    uint64_t hash = hash_bytes(key->data, key->size);
    struct open_begin **link = &stacks->buckets[hash & (stacks->bucket_count - 1)];
    while (*link && ((*link)->hash != hash || (*link)->key_size != key->size ||
                     memcmp((*link)->key, key->data, key->size) != 0))
        link = &(*link)->next;
    return link;
}

struct open_begin *stacks_push(struct stacks *stacks, struct open_begin **link,
                               const struct buffer *key)
{
    struct open_begin *top = malloc(sizeof *top + key->size), *below = *link;
    if (!top)
        return NULL;
    *top = (struct open_begin){below ? below->next : NULL, below,
                               below ? below->hash : hash_bytes(key->data, key->size),
                               .key_size = (uint32_t)key->size};
    memcpy(top->key, key->data, key->size);
    stacks->count += !below;
    return *link = top;
}

bool stacks_pop(struct stacks *stacks, struct open_begin **link)
{
    struct open_begin *top = *link, *below = top->below;
    if (below)
        below->next = top->next;
    *link = below ? below : top->next;
    stacks->count -= !below;
    free(top);
    return below != NULL;
}

uint64_t stacks_free(struct stacks *stacks, int64_t from_ns, int64_t to_ns)
{
    uint64_t count = 0;
    for (size_t i = 0; i < stacks->bucket_count; i++)
        for (; stacks->buckets[i]; stacks_pop(stacks, &stacks->buckets[i]))
            count += stacks->buckets[i]->time_ns >= from_ns && stacks->buckets[i]->time_ns <= to_ns;
    free(stacks->buckets);
    *stacks = (struct stacks){0};
    return count;
}
