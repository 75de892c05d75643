/* The Common Trace Format, in all its dialects. */
#ifndef SPUR_FORMATS_CTF_CTF_H
#define SPUR_FORMATS_CTF_CTF_H

#include "model/source.h"

extern const struct source_format ctf_source;

#endif
