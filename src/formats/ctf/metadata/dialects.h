/* The parsers. Each reads the text of the builder's schema, which ends with a NUL, and fills it. */
#ifndef SPUR_FORMATS_CTF_METADATA_DIALECTS_H
#define SPUR_FORMATS_CTF_METADATA_DIALECTS_H

#include "formats/ctf/metadata/builder.h"

enum {
    CTF2_RECORD_SEPARATOR = 0x1E
};

#define METADATA_BLANKS " \t\r\n"
#define LTTNG_NAMESPACE "lttng.org,2009"

bool tsdl_parse(struct builder *builder);
bool ctf2_parse(struct builder *builder);
bool proposal_parse(struct builder *builder);

/* Tells CTF 1.6 from 1.8, and gives the size of its `long`, which may be declared after its use. */
bool ctf16_recognise(const char *text, size_t size, uint64_t *word_bits);
bool ctf16_parse(struct builder *builder, uint64_t word_bits);

#endif
