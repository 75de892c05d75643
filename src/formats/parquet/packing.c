#include "formats/parquet/packing.h"

#include "base/output.h"
#include "base/varint.h"

enum {
    GROUP = 8,
    SHORTEST_RUN = 32,
    MINIBLOCK = 32,
    MINIBLOCKS = 4,
    BLOCK = MINIBLOCK * MINIBLOCKS,
};

/* Packs each number less `base`, lowest bit first. It scribbles on up to 8 bytes past the end. */
static ALWAYS_INLINE char *put_bits(char *out, const uint64_t *numbers, size_t count, uint64_t base,
                                    unsigned width_bits)
{
    uint64_t word = 0;
    unsigned used_bits = 0;
    /* Two narrow numbers go as one. */
    for (; width_bits <= 28 && count >= 2; count -= 2, numbers += 2) {
        word |= ((numbers[0] - base) | (numbers[1] - base) << width_bits) << used_bits;
        used_bits += 2 * width_bits;
        store_le64(out, word);
        out += used_bits / 8;
        word >>= used_bits & ~7u;
        used_bits %= 8;
    }
    for (size_t i = 0; i < count; i++) {
        uint64_t number = numbers[i] - base;
        word |= number << used_bits;
        used_bits += width_bits;
        if (used_bits >= 64) {
            store_le64(out, word);
            out += 8;
            used_bits -= 64;
            word = number >> 1 >> (width_bits - used_bits - 1);
        }
    }
    store_le64(out, word);
    return out + (used_bits + 7) / 8;
}

void pack_run(struct buffer *out, uint64_t number, size_t count, unsigned width_bits)
{
    char bytes[8];
    store_le64(bytes, number);
    buffer_put_varint(out, count << 1);
    buffer_append(out, bytes, (width_bits + 7) / 8);
}

static void pack_groups(struct buffer *out, const uint64_t *numbers, size_t count,
                        unsigned width_bits)
{
    size_t groups = (count + GROUP - 1) / GROUP, size = groups * width_bits;
    buffer_put_varint(out, groups << 1 | 1);
    if (!buffer_reserve(out, size + 8))
        return;
    memset(out->data + out->size, 0, size);
    put_bits(out->data + out->size, numbers, count, 0, width_bits);
    out->size += size;
}

void pack_runs(struct buffer *out, const uint64_t *numbers, size_t count, unsigned width_bits)
{
    size_t done = 0;
    /* Packed numbers come in whole groups, so runs are looked for only where one ends. */
    for (size_t at = 0; at + SHORTEST_RUN <= count;) {
        if (!are_all_alike(numbers + at, SHORTEST_RUN)) {
            at += SHORTEST_RUN;
            continue;
        }
        if (at > done)
            pack_groups(out, numbers + done, at - done, width_bits);
        for (done = at + SHORTEST_RUN; done < count && numbers[done] == numbers[at];)
            done++;
        pack_run(out, numbers[at], done - at, width_bits);
        at = done;
    }
    if (done < count)
        pack_groups(out, numbers + done, count - done, width_bits);
}

/* `numbers` has one more than `count`, in front. */
static ALWAYS_INLINE char *put_block(char *out, const uint64_t *numbers, size_t count,
                                     bool are_narrow)
{
    if (are_all_alike(numbers, count + 1))
        return (char *)memset(out, 0, 1 + MINIBLOCKS) + 1 + MINIBLOCKS;
    uint64_t deltas[BLOCK];
    int64_t least = INT64_MAX;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        deltas[i] = numbers[i + 1] - numbers[i];
        if (are_narrow)
            deltas[i] = (uint64_t)(int32_t)deltas[i];
        least = MIN(least, (int64_t)deltas[i]);
    }
    for (size_t i = count; i < BLOCK; i++)
        deltas[i] = (uint64_t)least;
    char *widths = put_varint(out, zigzag(least));
    out = widths + MINIBLOCKS;
    for (const uint64_t *first = deltas; first < deltas + BLOCK; first += MINIBLOCK) {
        uint64_t used = 0;
        for (size_t i = 0; i < MINIBLOCK; i++)
            used |= first[i] - (uint64_t)least;
        *widths++ = (char)bit_width(used);
        if (used)
            out = put_bits(out, first, MINIBLOCK, (uint64_t)least, bit_width(used));
    }
    return out;
}

static char *put_head(char *out, uint64_t first, size_t count)
{
    out = put_varint(put_varint(out, BLOCK), MINIBLOCKS);
    return put_varint(put_varint(out, count), zigzag((int64_t)first));
}

void pack_deltas(struct buffer *buffer, const uint64_t *numbers, size_t count, bool are_narrow)
{
    const size_t block_room = VARINT_ROOM + MINIBLOCKS + (BLOCK + 1) * sizeof *numbers;
    if (!buffer_reserve(buffer, (count / BLOCK + 2) * block_room))
        return;
    char *out = put_head(buffer->data + buffer->size, count ? numbers[0] : 0, count);
    for (size_t at = 0; at + 1 < count; at += BLOCK) {
        size_t left = MIN(count - 1 - at, (size_t)BLOCK);
        out = are_narrow ? put_block(out, numbers + at, left, true)
                         : put_block(out, numbers + at, left, false);
    }
    output_finish(buffer, out);
}

void pack_steady(struct buffer *buffer, uint64_t number, size_t count)
{
    size_t size = (count + BLOCK - 2) / BLOCK * (1 + MINIBLOCKS);
    if (!buffer_reserve(buffer, 4 * VARINT_ROOM + size))
        return;
    char *out = put_head(buffer->data + buffer->size, number, count);
    output_finish(buffer, (char *)memset(out, 0, size) + size);
}

void pack_flags(struct buffer *out, const uint64_t *flags, size_t count)
{
    if (buffer_reserve(out, count / 8 + 16))
        output_finish(out, put_bits(out->data + out->size, flags, count, 0, 1));
}
