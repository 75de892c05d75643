/* Metadata that was cut short, as by a crash or a full disk, or has some invalid event classes. */
#ifndef SPUR_FORMATS_CTF_METADATA_SALVAGE_H
#define SPUR_FORMATS_CTF_METADATA_SALVAGE_H

#include "formats/ctf/metadata/metadata.h"

/*
 * For metadata that did not parse: returns the schema of its complete declarations, and adds to the
 * error where they stop. NULL if it was not cut, or if too little is left to tell events by.
 */
struct ctf_schema *ctf_metadata_salvage(const char *path, const void *data, size_t size,
                                        struct spur_error *error);

/* Likewise, returns the schema without those event classes, and adds to the error that it does. */
struct ctf_schema *ctf_metadata_drop_invalid(const char *path, const void *data, size_t size,
                                             struct spur_error *error);

#endif
