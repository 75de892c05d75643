/*
 * What the macros of <spur/tracer.h> compile to, and the library's entry points for them. Programs
 * do not use these names themselves. Their binaries do, so layouts and numbers here never change.
 */
#ifndef SPUR_TRACER_ABI_H
#define SPUR_TRACER_ABI_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Descriptions */

enum spur_scalar {
    SPUR_SCALAR_U8,
    SPUR_SCALAR_U16,
    SPUR_SCALAR_U32,
    SPUR_SCALAR_U64,
    SPUR_SCALAR_I8,
    SPUR_SCALAR_I16,
    SPUR_SCALAR_I32,
    SPUR_SCALAR_I64,
    SPUR_SCALAR_X8,
    SPUR_SCALAR_X16,
    SPUR_SCALAR_X32,
    SPUR_SCALAR_X64,
    SPUR_SCALAR_F32,
    SPUR_SCALAR_F64,
    SPUR_SCALAR_BOOL,
    SPUR_SCALAR_PTR = sizeof(void *) == 8 ? SPUR_SCALAR_X64 : SPUR_SCALAR_X32
};

enum spur_shape {
    SPUR_SHAPE_SCALAR,
    SPUR_SHAPE_ENUM,
    SPUR_SHAPE_STRING, /* ends with a NUL */
    SPUR_SHAPE_ARRAY,
    SPUR_SHAPE_SEQUENCE, /* this one and the next two follow a 32-bit count */
    SPUR_SHAPE_TEXT,
    SPUR_SHAPE_BYTES
};

struct spur_site_field {
    const char *name;
    uint8_t shape;            /* an enum spur_shape */
    uint8_t scalar;           /* an enum spur_scalar: the value, or each element */
    uint32_t count;           /* an array's elements, or an enumeration's labels */
    const char *label_names;  /* as they were written, with commas between them */
    const void *label_values; /* 32-bit signed integers */
};

struct spur_site_class {
    const char *name;
    const struct spur_site_field *fields;
    uint8_t field_count;
    uint8_t level;
};

/* One for each event and source file. The linker gathers a module's sites into one array. */
struct spur_site {
    uint32_t sessions; /* a bit for each recording that wants the event */
    uint32_t id;       /* for the library; starts at 0 */
    const struct spur_site_class *declaration;
};

/*
 * Payloads. Values are packed into 64-bit words, at least SPUR_FEWEST_WORDS of them, which the
 * library copies a word at a time: loads as wide as the stores before them do not stall. What a
 * field points to is not copied yet, but described by an insert.
 */

enum {
    SPUR_MOST_FIELDS = 16,
    SPUR_FEWEST_WORDS = 2
};

struct spur_insert {
    const void *data;
    size_t size_bytes;
    size_t after_bytes; /* how much of the words comes before it */
};

#pragma GCC visibility push(default)

/* Announces sites. Calling it again for the same ones is harmless. */
void spur_tracer_register(struct spur_site *begin, struct spur_site *end);

void spur_tracer_emit(struct spur_site *site, const uint64_t *words, size_t size_bytes);
void spur_tracer_emit_inserts(struct spur_site *site, const uint64_t *words, size_t size_bytes,
                              const struct spur_insert *inserts, size_t insert_count);

#pragma GCC visibility pop

#define SPUR_INLINE_ static inline __attribute__((always_inline, unused))

/*
 * Adds the value, which must fit size_bits, to zeroed words in CTF's bit order for this machine.
 * Returns the next offset.
 */
SPUR_INLINE_ size_t spur_pack_bits(uint64_t *words, size_t offset_bits, uint64_t value,
                                   size_t size_bits)
{
    uint64_t *word = words + offset_bits / 64;
    size_t used_bits = offset_bits % 64;
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
    word[0] |= value << used_bits;
    if (used_bits + size_bits > 64)
        word[1] |= value >> (64 - used_bits);
#else
    value <<= 64 - size_bits;
    word[0] |= value >> used_bits;
    if (used_bits + size_bits > 64)
        word[1] |= value << (64 - used_bits);
#endif
    return offset_bits + size_bits;
}

#ifdef __cplusplus
}
#endif

#endif
