/* What gather.c reduces a plan to. */
#ifndef SPUR_FORMATS_CTF_DECODER_BLOCKS_H
#define SPUR_FORMATS_CTF_DECODER_BLOCKS_H

#include "formats/ctf/decoder/program.h"
#include "formats/ctf/decoder/scalar.h"
#include "model/run.h"

/* The variants of the loop. All of an event's numbers must suit one. */
enum word_form {
    WHOLE_BYTES_LE,
    ANY_BITS_LE,
    ANY_BITS_BE,
};

/* An integer of up to 64 bits, or a double. */
struct word {
    uint32_t kind; /* these three start its value */
    uint32_t count;
    const struct spur_type *type;
    uint64_t mask;
    uint64_t sign_bit;
    uint32_t offset; /* in the run: bytes for WHOLE_BYTES_LE, else bits */
    uint32_t place_bytes;
};

enum block_tail {
    THEN_END,
    THEN_NOTHING,
    THEN_TEXT, /* these three lie in the run */
    THEN_SCALAR,
    THEN_GROUP,
    THEN_STRING, /* these follow it */
    THEN_SIZED_TEXT,
    THEN_PASS_NUMBERS,
    THEN_NUMBERS, /* its element is the word after the block's own */
};

struct gather_block {
    uint32_t align_mask;
    uint32_t advance_bits; /* from the run's start to where the next block starts */
    const struct word *words;
    const struct word *words_end;
    uint32_t tail;
    uint32_t length_place; /* or NO_VALUE for a static length */
    const struct op *op;   /* of the tail */
};

static ALWAYS_INLINE uint64_t word_read(const struct word *word, uintptr_t origin, uint64_t start,
                                        enum word_form form)
{
    uint64_t position = start + word->offset, bits;
    const uint8_t *bytes = byte_at(origin, position);
    if (form == WHOLE_BYTES_LE)
        bits = load_le64(byte_at(origin, start) + word->offset) & word->mask;
    else if (form == ANY_BITS_LE)
        bits =
            (uint64_t)(((uint128_t)bytes[8] << 64 | load_le64(bytes)) >> position % 8) & word->mask;
    else
        bits = load_bits(bytes, position % 8, word->type->size_bits, true);
    return (bits ^ word->sign_bit) - word->sign_bit;
}

/* A class's lay_out, for WHOLE_BYTES_LE and for ANY_BITS_LE. */
bool blocks_lay_out(const struct event_class *class, struct cell *cells);
bool blocks_lay_out_packed(const struct event_class *class, struct cell *cells);

/* A class's decode_run for each form. */
extern run_decoder *const gather_runs[ANY_BITS_BE + 1];

#endif
