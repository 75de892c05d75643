/* Turning any text into names that a dialect or a file system takes, and that differ. */
#ifndef SPUR_FORMATS_CTF_WRITER_NAMES_H
#define SPUR_FORMATS_CTF_WRITER_NAMES_H

#include "base/table.h"
#include "formats/ctf/schema.h"

/* Results live in the arena, and are NULL without memory. */

/* Returns the name, with "_2", "_3" and so on after it if it is taken, and takes that. */
const char *name_take(struct table *taken, const char *name, struct arena *arena);

const char *name_for_field(const char *text, enum ctf_dialect dialect, struct arena *arena);

/* It has no slash, is not hidden, and is short enough to be given a suffix. */
const char *name_for_file(const char *text, struct arena *arena);

#endif
