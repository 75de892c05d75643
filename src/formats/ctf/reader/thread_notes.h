/* Gives a trace the threads that its manifests tell of. */
#ifndef SPUR_FORMATS_CTF_READER_THREAD_NOTES_H
#define SPUR_FORMATS_CTF_READER_THREAD_NOTES_H

#include "formats/ctf/metadata/manifest_parser.h"
#include "model/source.h"

/* Adds to the notes that it has. They are in the arena. False without memory. */
bool thread_notes_add(struct trace *trace, const struct manifest *manifest, int64_t shift_ns,
                      struct arena *arena);

#endif
