/*
 * Copies a string whose length was measured earlier. Another thread may have shortened it since,
 * and a NUL in the copy would make readers take what follows for the next field. So each byte is
 * read once, and a NUL is replaced.
 */
#ifndef SPUR_TRACER_CORE_STRING_COPY_H
#define SPUR_TRACER_CORE_STRING_COPY_H

#include "spur/tracer-abi.h"
#include "tracer/core/hints.h"

typedef uint8_t string_block __attribute__((vector_size(16)));

/* The size is a constant, of a whole block or of at most a word. */
SPUR_HOT_INLINE void string_copy_block(char *to, const char *from, size_t size_bytes)
{
    string_block block;
    if (size_bytes > sizeof(uint64_t)) {
        __builtin_memcpy(&block, from, sizeof block);
    } else {
        uint64_t word = 0;
        __builtin_memcpy(&word, from, size_bytes);
        block = (string_block)(uint64_t __attribute__((vector_size(16)))){word};
    }
    /* The compiler may not load them again. */
    __asm__ volatile("" ::: "memory");
    block |= (string_block)(block == 0) & SPUR_STRING_FILLER_;
    __builtin_memcpy(to, &block, size_bytes);
}

/* The last block may overlap the one before it. */
SPUR_HOT_INLINE void string_copy_blocks(char *to, const char *from, size_t size_bytes,
                                        size_t block_bytes)
{
    size_t last = size_bytes - block_bytes;
    for (size_t at = 0; at < last; at += block_bytes)
        string_copy_block(to + at, from + at, block_bytes);
    string_copy_block(to + last, from + last, block_bytes);
}

SPUR_HOT_INLINE void string_copy(char *to, const char *from, size_t size_bytes)
{
    if (size_bytes >= sizeof(string_block))
        string_copy_blocks(to, from, size_bytes, sizeof(string_block));
    else if (size_bytes >= 8)
        string_copy_blocks(to, from, size_bytes, 8);
    else if (size_bytes >= 4)
        string_copy_blocks(to, from, size_bytes, 4);
    else if (size_bytes)
        string_copy_blocks(to, from, size_bytes, 1);
}

#endif
