/*
 * A chunk is one data page of version 1, after a dictionary page if it is of text. Integers are
 * stored as differences, which leaves little for zstd to do.
 */
#include "formats/parquet/chunk.h"

#include <math.h>

#include "base/table.h"
#include "base/unicode.h"
#include "formats/parquet/packing.h"
#include "formats/parquet/thrift.h"

enum {
    PAGE_DATA = 0,
    PAGE_DICTIONARY = 2,
    LEVEL_FOR_PLAIN = 1,
    LEVEL_FOR_PACKED = -1, /* no entropy coding, which gains little on packed bits */
    RECENT_TEXT_BITS = 6,
};

/* Fields of PageHeader, and of the two headers within it. */
enum {
    HEADER_TYPE = 1,
    HEADER_PLAIN_SIZE = 2,
    HEADER_STORED_SIZE = 3,
    HEADER_OF_DATA = 5,
    HEADER_OF_DICTIONARY = 7,
    PAGE_COUNT = 1,
    PAGE_ENCODING = 2,
    PAGE_DEFINITION_ENCODING = 3,
    PAGE_REPETITION_ENCODING = 4,
};

static void store_length(char *out, size_t size)
{
    memcpy(out, &(uint32_t){htole32((uint32_t)size)}, sizeof(uint32_t));
}

static bool add_page(struct chunk_encoder *encoder, struct chunk *chunk, unsigned type,
                     size_t count)
{
    struct buffer *page = &encoder->page, *compressed = &encoder->compressed;
    if (page->failed || !buffer_reserve(compressed, ZSTD_compressBound(page->size)) ||
        (!encoder->zstd && !(encoder->zstd = ZSTD_createCCtx())))
        return false;
    int level = chunk->encoding == ENCODING_PLAIN ? LEVEL_FOR_PLAIN : LEVEL_FOR_PACKED;
    size_t size = ZSTD_compressCCtx(encoder->zstd, compressed->data, compressed->capacity,
                                    page->data, page->size, level);
    if (ZSTD_isError(size))
        return false;
    size_t start = encoder->pages.size;
    struct thrift header = {&encoder->pages, 0};
    thrift_i32(&header, HEADER_TYPE, type);
    thrift_i32(&header, HEADER_PLAIN_SIZE, page->size);
    thrift_i32(&header, HEADER_STORED_SIZE, size);
    struct thrift details =
        thrift_struct(&header, type == PAGE_DATA ? HEADER_OF_DATA : HEADER_OF_DICTIONARY);
    thrift_i32(&details, PAGE_COUNT, count);
    thrift_i32(&details, PAGE_ENCODING, type == PAGE_DATA ? chunk->encoding : ENCODING_PLAIN);
    if (type == PAGE_DATA) {
        thrift_i32(&details, PAGE_DEFINITION_ENCODING, ENCODING_RLE);
        thrift_i32(&details, PAGE_REPETITION_ENCODING, ENCODING_RLE);
    }
    thrift_end(&details);
    thrift_end(&header);
    chunk->plain_bytes += encoder->pages.size - start + page->size;
    buffer_append(&encoder->pages, compressed->data, size);
    chunk->stored_bytes += encoder->pages.size - start;
    page->size = 0;
    return !encoder->pages.failed;
}

/* `levels` points to the first of every other byte. */
static void put_levels(struct chunk_encoder *encoder, const uint8_t *levels, size_t count,
                       unsigned highest, bool are_highest)
{
    struct buffer *page = &encoder->page;
    size_t start = page->size;
    buffer_append(page, &(uint32_t){0}, sizeof(uint32_t));
    if (are_highest) {
        pack_run(page, highest, count, bit_width(highest));
    } else if (buffer_reserve(&encoder->numbers, count * sizeof(uint64_t))) {
        uint64_t *numbers = (uint64_t *)encoder->numbers.data;
        for (size_t i = 0; i < count; i++)
            numbers[i] = levels[2 * i];
        pack_runs(page, numbers, count, bit_width(highest));
    }
    if (!(page->failed |= encoder->numbers.failed))
        store_length(page->data + start, page->size - start - sizeof(uint32_t));
}

static struct bound bound_of_word(uint64_t word, size_t size)
{
    struct bound bound = {true, true, (uint8_t)size, {0}};
    store_le64(bound.bytes, word);
    return bound;
}

/* There is at least one. */
static void put_integers(struct buffer *page, const struct schema_node *leaf,
                         const uint64_t *values, size_t count, bool is_uniform, struct chunk *chunk)
{
    uint64_t bias = node_is_unsigned(leaf) ? 0 : UINT64_C(1) << 63, least = UINT64_MAX, most = 0;
    size_t compared = is_uniform ? 1 : count;
#pragma GCC unroll 4
    for (size_t i = 0; i < compared; i++) {
        least = MIN(least, values[i] ^ bias);
        most = MAX(most, values[i] ^ bias);
    }
    size_t size = leaf->kind == NODE_BOOL ? 1 : node_is_narrow(leaf) ? 4 : 8;
    chunk->least = bound_of_word(least ^ bias, size);
    chunk->greatest = bound_of_word(most ^ bias, size);
    if (leaf->kind == NODE_BOOL) {
        pack_flags(page, values, count);
    } else {
        chunk->encoding = ENCODING_DELTA_BINARY_PACKED;
        if (is_uniform)
            pack_steady(page, *values, count);
        else
            pack_deltas(page, values, count, node_is_narrow(leaf));
    }
}

static uint64_t float_bits(double number, bool is_narrow)
{
    union {
        float single;
        uint32_t bits;
    } narrow = {is_narrow ? (float)number : 0};
    return is_narrow ? narrow.bits : (struct spur_value){.as.f64 = number}.as.u64;
}

static void put_floats(struct buffer *page, bool are_narrow, const uint64_t *values, size_t count,
                       struct chunk *chunk)
{
    size_t size = are_narrow ? 4 : 8;
    double least = INFINITY, most = -INFINITY;
    if (!buffer_reserve(page, (count + 2) * size))
        return;
    for (size_t i = 0; i < count; i++) {
        double number = (struct spur_value){.as.u64 = values[i]}.as.f64;
        chunk->nan_count += isnan(number) != 0;
        least = MIN(number, least);
        most = MAX(number, most);
        store_le64(page->data + page->size + i * size, float_bits(number, are_narrow));
    }
    page->size += count * size;
    /* Readers that sort NaN above all numbers would skip a group whose bounds leave it out. */
    if (count && !chunk->nan_count) {
        chunk->least = bound_of_word(float_bits(least == 0 ? -0.0 : least, are_narrow), size);
        chunk->greatest = bound_of_word(float_bits(most == 0 ? 0.0 : most, are_narrow), size);
    }
}

/* The entries are in the encoder's page. */
struct dictionary {
    struct table indexes; /* by text: plus 1 */
    size_t count;
    struct extent {
        size_t offset, size;
    } least, greatest;
    struct recent_text {
        const char *text;
        size_t size;
        uint64_t index;
    } recent[1 << RECENT_TEXT_BITS];
};

static int compare_extents(const struct buffer *page, struct extent a, struct extent b)
{
    int order = memcmp(page->data + a.offset, page->data + b.offset, MIN(a.size, b.size));
    return order ? order : COMPARE(a.size, b.size);
}

/* A failure shows in the page. */
static NOINLINE uint64_t look_up(struct chunk_encoder *encoder, struct dictionary *dictionary,
                                 const char *text, size_t size, bool is_text)
{
    struct buffer *page = &encoder->page;
    if (is_text && !utf8_is_valid(text, size) && buffer_reserve(&encoder->repaired, 3 * size)) {
        size = utf8_repair(encoder->repaired.data, text, size);
        text = encoder->repaired.data;
    }
    void **slot = table_slot(&dictionary->indexes, text, size);
    if (slot && *slot)
        return (uintptr_t)*slot - 1;
    if (!slot || encoder->repaired.failed || !buffer_reserve(page, sizeof(uint32_t) + size)) {
        page->failed = true;
        return 0;
    }
    store_length(page->data + page->size, size);
    struct extent entry = {page->size += sizeof(uint32_t), size};
    buffer_append(page, text, size);
    if (!dictionary->count || compare_extents(page, entry, dictionary->least) < 0)
        dictionary->least = entry;
    if (!dictionary->count || compare_extents(page, entry, dictionary->greatest) > 0)
        dictionary->greatest = entry;
    *slot = (void *)(uintptr_t)++dictionary->count;
    return dictionary->count - 1;
}

static ALWAYS_INLINE struct recent_text *recent_slot(struct dictionary *dictionary, uint64_t key)
{
    return &dictionary->recent[key * UINT64_C(0x9E3779B97F4A7C15) >> (64 - RECENT_TEXT_BITS)];
}

static void index_names(struct chunk_encoder *encoder, struct dictionary *dictionary,
                        uint64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *name = (const char *)(uintptr_t)values[i];
        struct recent_text *recent = recent_slot(dictionary, values[i]);
        if (UNLIKELY(recent->text != name))
            *recent = (struct recent_text){name, 0,
                                           look_up(encoder, dictionary, name, strlen(name), true)};
        values[i] = recent->index;
    }
}

/* The text may be read 8 bytes past its end. */
static void index_texts(struct chunk_encoder *encoder, struct dictionary *dictionary,
                        const char *text, bool is_text, uint64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t size = values[i];
        uint64_t tail = size >= 8 ? load_le64(text + size - 8)
                                  : load_le64(text) & ((UINT64_C(1) << 8 * size) - 1);
        struct recent_text *recent = recent_slot(dictionary, tail + size);
        if (UNLIKELY(!recent->text || recent->size != size ||
                     memcmp(recent->text, text, size) != 0))
            *recent =
                (struct recent_text){text, size, look_up(encoder, dictionary, text, size, is_text)};
        values[i] = recent->index;
        text += size;
    }
}

/* A long text is cut between characters. For an upper bound, its last ASCII one is then raised. */
static struct bound bound_of_text(const struct buffer *page, struct extent entry, bool is_text,
                                  bool is_upper)
{
    const uint8_t *text = (const uint8_t *)page->data + entry.offset;
    size_t size = MIN(entry.size, (size_t)LONGEST_BOUND);
    bool is_exact = size == entry.size, is_raised = is_upper && !is_exact;
    while (!is_exact && is_text && (text[size] & 0xC0) == 0x80)
        size--;
    while (is_raised && size > 0 && text[size - 1] >= (is_text ? 0x7F : 0xFF))
        size--;
    struct bound bound = {size > 0 || !is_raised, is_exact, (uint8_t)size, {0}};
    memcpy(bound.bytes, text, size);
    if (is_raised && size > 0)
        bound.bytes[size - 1] = (char)(text[size - 1] + 1);
    return bound;
}

/* Returns the number of entries, or 0 without memory. With several, the values become indexes. */
static size_t add_dictionary(struct chunk_encoder *encoder, const struct schema_node *leaf,
                             struct column *column, size_t count, struct chunk *chunk)
{
    struct dictionary dictionary = {0};
    uint64_t *values = encoder->shredded.values;
    struct buffer *text = &column->parts[PART_TEXT];
    bool is_text = leaf->kind != NODE_BLOB;
    count = encoder->shredded.is_uniform ? 1 : count;
    if (leaf->kind == NODE_NAME)
        index_names(encoder, &dictionary, values, count);
    else if (buffer_reserve(text, sizeof *values))
        index_texts(encoder, &dictionary, text->data, is_text, values, count);
    table_free(&dictionary.indexes);
    if (!dictionary.count)
        return 0;
    chunk->least = bound_of_text(&encoder->page, dictionary.least, is_text, false);
    chunk->greatest = bound_of_text(&encoder->page, dictionary.greatest, is_text, true);
    if (!add_page(encoder, chunk, PAGE_DICTIONARY, dictionary.count))
        return 0;
    chunk->encoding = ENCODING_RLE_DICTIONARY;
    chunk->dictionary_bytes = chunk->stored_bytes;
    return dictionary.count;
}

bool chunk_encode(struct chunk_encoder *encoder, const struct schema_node *leaf,
                  struct column *columns, size_t row_count, struct chunk *chunk)
{
    const struct shredded *shredded = &encoder->shredded;
    if (!shred(&encoder->shredded, leaf, columns, row_count))
        return false;
    const uint64_t *values = shredded->values;
    const struct levels highest = levels_of(leaf);
    struct column *column = &columns[leaf->column];
    size_t count = shredded->value_count, entry_count = shredded->entry_count, text_count = 0;
    *chunk = (struct chunk){.entry_count = entry_count, .null_count = entry_count - count};
    bool has_bytes = leaf->kind >= NODE_STRING && leaf->kind <= NODE_NAME;
    if (has_bytes && count && !(text_count = add_dictionary(encoder, leaf, column, count, chunk)))
        return false;
    if (highest.repetition)
        put_levels(encoder, &shredded->levels->repetition, entry_count, highest.repetition, false);
    if (highest.definition)
        put_levels(encoder, (const uint8_t *)shredded->levels, entry_count, highest.definition,
                   entry_count == count);
    if (text_count) {
        unsigned width_bits = bit_width((text_count - 1) | 1);
        thrift_put_byte(&encoder->page, width_bits);
        if (text_count == 1)
            pack_run(&encoder->page, 0, count, width_bits);
        else
            pack_runs(&encoder->page, values, count, width_bits);
    } else if (leaf->kind == NODE_FLOAT) {
        put_floats(&encoder->page, node_is_narrow(leaf), values, count, chunk);
    } else if (count) {
        put_integers(&encoder->page, leaf, values, count, shredded->is_uniform, chunk);
    }
    return add_page(encoder, chunk, PAGE_DATA, entry_count);
}

void chunk_encoder_free(struct chunk_encoder *encoder)
{
    buffer_free(&encoder->pages);
    buffer_free(&encoder->page);
    buffer_free(&encoder->compressed);
    buffer_free(&encoder->numbers);
    buffer_free(&encoder->repaired);
    shredded_free(&encoder->shredded);
    ZSTD_freeCCtx(encoder->zstd);
}
