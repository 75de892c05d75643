/* The Common Trace Format, in all its dialects. */
#ifndef SPUR_FORMATS_CTF_CTF_H
#define SPUR_FORMATS_CTF_CTF_H

#include "model/writer.h"

extern const struct source_format ctf_source;
extern const struct sink_format ctf_sink;

/* NULL for a trace of another format. */
const struct ctf_schema *ctf_schema_of(const struct trace *trace);

#endif
