/* What the tests of all metadata dialects share. */
#ifndef SPUR_TESTS_METADATA_CHECKS_H
#define SPUR_TESTS_METADATA_CHECKS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "formats/ctf/metadata/metadata.h"

/* cmocka has a macro of the same name. */
#undef fail
#include <cmocka.h>

/*
 * These parse a file called "m". The schema lasts until the next call. Loading fails the test
 * unless the first warning has the given text in it or, for NULL, there is no warning.
 */
const struct ctf_schema *load_bytes(const void *data, size_t size, const char *warning);
const struct ctf_schema *load_text(const char *text, const char *warning);
void assert_bytes_refused(const void *data, size_t size, int code, const char *message);
void assert_refused(const char *text, int code, const char *message);

/* A group teardown that frees the last schema. */
int unload(void **state);

/*
 * Compares a type with its outline:
 *
 *     u8 s8 f32 bool8 bits8 map8    fixed-length, with "be", "rev" and "%unit" where they apply
 *     vu vs                         variable-length
 *     text text[4] blob[4]          terminated, and of a length
 *     {a:T b:T}  [4]T               structure and array
 *     <$5.0|a(0-1):T>  ?<...>       variant and optional, with the ranges of their members
 *
 * "$5.0" is slot 0 of scope 5. After a type, ">0" is the slot that it saves to, "#2" a role, "/8"
 * an alignment, shown only on request, and "(a=1-2)" its labels. "~" marks a hidden member.
 */
void assert_outline(const struct ctf_type *type, const char *expected);
void assert_aligned_outline(const struct ctf_type *type, const char *expected);

const struct ctf_type *first_payload(const struct ctf_schema *schema);

/* Appends a metadata packet of version major.minor, with a header of 37 or 44 bytes. */
struct packet_form {
    bool big_endian;
    uint8_t major;
    uint8_t minor;
    uint32_t header_bytes;
    uint32_t padding_bytes;
};
void append_metadata_packet(struct buffer *out, struct packet_form form, const char *text,
                            size_t size);

#endif
