/* The less usual scalars, which the machine does not handle in line. */
#ifndef SPUR_FORMATS_CTF_DECODER_SCALAR_H
#define SPUR_FORMATS_CTF_DECODER_SCALAR_H

#include "formats/ctf/decoder/machine.h"

/* The bits of a CTF_FIXED field of 64 at most: sign-extended if signed, 0 or 1 if a boolean. */
uint64_t scalar_load_word(const struct ctf_type *type, uintptr_t origin, uint64_t position);

/* Any CTF_FIXED field, or CTF_BYTES of a static length. These return false without memory. */
bool scalar_load_fixed(const struct ctf_type *type, uintptr_t origin, uint64_t position,
                       struct arena *arena, struct spur_value *value);

/* A blob, or text that ends at its first zero unit. */
bool scalar_load_bytes(const struct ctf_type *type, const uint8_t *bytes, size_t size,
                       struct arena *arena, struct spur_value *value);

/* The same from any bit. */
bool scalar_load_bytes_at(const struct ctf_type *type, uintptr_t origin, uint64_t position,
                          size_t size, struct arena *arena, struct spur_value *value);

/* Returns the offset of the first zero code unit, or size if there is none. */
size_t scalar_find_zero_unit(const uint8_t *bytes, size_t size, unsigned unit_bytes);

/*
 * Reads an LEB128 integer and gives its size. If it needs more than 64 bits, its kind is
 * SPUR_KIND_WIDE_INTEGER, and it has its bytes only if there is an arena.
 */
enum fault scalar_load_leb128(const struct ctf_type *type, const uint8_t *bytes, size_t *size,
                              struct arena *arena, struct spur_value *value);

#endif
