#include "tracer/linux/timed_spans.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

enum {
    NEAR_PLACES = 256,
    FAR_PLACES = 1 << 16,
    PROBES = 8,
    PLACE_BYTES = 512,
    KEY_FREE = 0,
    KEY_BUSY = 1,
    FIRST_KEY = 2,
};

struct place {
    struct timed_span span;
    _Atomic uint32_t *key;
    void *mapping; /* for copies that do not fit here, or NULL */
    size_t mapping_bytes;
    uint64_t copies[(PLACE_BYTES - sizeof(struct timed_span) - 3 * sizeof(uint64_t)) / 8];
};

struct timed_spans {
    _Atomic bool uses_far;
    _Atomic uint32_t keys[NEAR_PLACES + FAR_PLACES];
    struct place places[NEAR_PLACES + FAR_PLACES]; /* the far ones are hidden until they are used */
};

static struct timed_spans *make_table(const struct attachment *attachment)
{
    struct timed_spans *known = NULL;
    struct timed_spans *table =
        spur_map_partly(-1, 0, sizeof *table, offsetof(struct timed_spans, places[NEAR_PLACES]));
    if (table)
        madvise(table, sizeof *table, MADV_DONTFORK);
    if (!table || atomic_compare_exchange_strong(&attachment->tables->timed_spans, &known, table))
        return table;
    munmap(table, sizeof *table);
    return known;
}

/* Threads take numbers in blocks, which this scatters. */
static uint32_t probe(uint32_t span_id, unsigned step)
{
    uint32_t hash = span_id * UINT32_C(0x9E3779B1) >> 16;
    return step < PROBES ? (hash + step) % NEAR_PLACES : NEAR_PLACES + (hash + step) % FAR_PLACES;
}

static struct place *seize(struct timed_spans *table, uint32_t index, uint32_t key)
{
    if (atomic_load_explicit(&table->keys[index], memory_order_relaxed) != key ||
        !atomic_compare_exchange_strong(&table->keys[index], &key, KEY_BUSY))
        return NULL;
    table->places[index].key = &table->keys[index];
    return &table->places[index];
}

static void drop_mapping(struct place *place)
{
    int saved_errno = errno;
    if (place->mapping)
        munmap(place->mapping, place->mapping_bytes);
    place->mapping = NULL;
    errno = saved_errno;
}

/* Numbers rise, so the oldest is the one that lies furthest behind. */
static struct place *give_up_oldest(struct timed_spans *table, uint32_t span_id)
{
    uint32_t oldest = 0, oldest_key = KEY_BUSY, most_age = 0;
    for (unsigned step = PROBES; step < 4 * PROBES; step++) {
        uint32_t key = table->keys[probe(span_id, step)], age = span_id + FIRST_KEY - key;
        if (key >= FIRST_KEY && age >= most_age) {
            oldest = probe(span_id, step);
            oldest_key = key;
            most_age = age;
        }
    }
    struct place *place = oldest ? seize(table, oldest, oldest_key) : NULL;
    if (place)
        drop_mapping(place);
    return place;
}

static struct place *find_free(const struct attachment *attachment, struct timed_spans *table,
                               uint32_t span_id)
{
    struct place *place = NULL;
    for (unsigned step = 0; step < 4 * PROBES && !place; step++) {
        if (step == PROBES && !table->uses_far) {
            if (!spur_show(table, sizeof *table))
                return NULL;
            table->uses_far = true;
        }
        place = seize(table, probe(span_id, step), KEY_FREE);
    }
    if (!place && (place = give_up_oldest(table, span_id)))
        attachment->session.header->untimed_spans++;
    return place;
}

static size_t whole_words(size_t size_bytes)
{
    return size_bytes + -size_bytes % 8;
}

static size_t copy_bytes(const struct payload *payload)
{
    return whole_words(payload->words_bytes) +
           whole_words(payload->insert_count * sizeof *payload->inserts + payload_bytes(payload) -
                       payload->words_bytes);
}

static void copy_payload(struct payload *payload, char *to)
{
    struct spur_insert *inserts = (struct spur_insert *)(to + whole_words(payload->words_bytes));
    char *data = (char *)(inserts + payload->insert_count);
    payload->words = memcpy(to, payload->words, payload->words_bytes);
    for (size_t i = 0; i < payload->insert_count; i++) {
        inserts[i] = payload->inserts[i];
        if (inserts[i].size_bytes)
            memcpy(data, inserts[i].data, inserts[i].size_bytes);
        inserts[i].data = data;
        data += inserts[i].size_bytes;
    }
    payload->inserts = inserts;
}

static bool fill(struct place *place, const struct timed_span *span)
{
    size_t contexts_bytes = copy_bytes(&span->contexts);
    char *copies = (char *)place->copies;
    place->mapping_bytes = contexts_bytes + copy_bytes(&span->payload);
    if (place->mapping_bytes > sizeof place->copies &&
        !(copies = place->mapping = spur_map_private(place->mapping_bytes)))
        return false;
    place->span = *span;
    copy_payload(&place->span.contexts, copies);
    copy_payload(&place->span.payload, copies + contexts_bytes);
    return true;
}

void spur_timed_span_keep(const struct attachment *attachment, uint32_t span_id,
                          const struct timed_span *span)
{
    int saved_errno = errno;
    struct timed_spans *table = attachment->tables->timed_spans;
    table = table ? table : make_table(attachment);
    struct place *place = table ? find_free(attachment, table, span_id) : NULL;
    bool is_kept = place && fill(place, span);
    if (place)
        atomic_store_explicit(place->key, is_kept ? span_id + FIRST_KEY : KEY_FREE,
                              memory_order_release);
    if (!is_kept)
        attachment->session.header->untimed_spans++;
    errno = saved_errno;
}

struct timed_span *spur_timed_span_take(const struct attachment *attachment, uint32_t span_id)
{
    struct timed_spans *table = attachment->tables->timed_spans;
    struct place *place = NULL;
    for (unsigned step = 0; table && !place && step < (table->uses_far ? 4 * PROBES : PROBES);
         step++)
        place = seize(table, probe(span_id, step), span_id + FIRST_KEY);
    return place ? &place->span : NULL;
}

void spur_timed_span_release(struct timed_span *span)
{
    struct place *place = (struct place *)span;
    drop_mapping(place);
    atomic_store_explicit(place->key, KEY_FREE, memory_order_release);
}
