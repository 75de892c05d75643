/* Reads the records of tracer/metadata/manifest.h from metadata of any dialect. */
#ifndef SPUR_FORMATS_CTF_METADATA_MANIFEST_PARSER_H
#define SPUR_FORMATS_CTF_METADATA_MANIFEST_PARSER_H

#include "formats/ctf/schema.h"
#include "tracer/metadata/manifest.h"

enum manifest_state {
    MANIFEST_ABSENT,
    MANIFEST_OPEN,
    MANIFEST_CLOSED,
};

struct missing_reason {
    const char *text;
    const struct missing_reason *next;
};

struct manifest {
    enum manifest_state state; /* by its last such record */
    const struct manifest_file *files;
    size_t file_count;
    const struct missing_reason *reasons;
    const struct manifest_thread *threads; /* in the order of the text */
    size_t thread_count;
};

/*
 * All that it points to is in the arena. A record that is not valid fails it, and leaves what came
 * before. The path is for messages.
 */
bool manifest_parse(struct manifest *manifest, const char *path, const char *text, size_t size,
                    struct arena *arena, struct spur_error *error);

/* Where packets have their checksums, and their process instance; or 0. The text ends with a NUL.
 */
uint8_t manifest_find_crcs(const char *text, size_t size);
uint8_t manifest_find_process(const char *text, size_t size);

/* Appends the text without its records. It ends with a NUL. */
void manifest_strip(const char *text, size_t size, struct buffer *out);

enum manifest_syntax manifest_syntax_of(enum ctf_dialect dialect);

#endif
