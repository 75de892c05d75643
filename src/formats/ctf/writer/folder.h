/* The directory of one written trace, and its files. */
#ifndef SPUR_FORMATS_CTF_WRITER_FOLDER_H
#define SPUR_FORMATS_CTF_WRITER_FOLDER_H

#include "base/table.h"
#include "formats/ctf/index.h"
#include "formats/ctf/schema.h"
#include "model/writer.h"
#include "tracer/metadata/manifest.h"

struct folder {
    const struct write_request *request;
    const struct trace *trace; /* the source */
    const char *path;
    bool reserves_space;
    unsigned crcs_at;                   /* in its packets, or 0; for the writer to set */
    unsigned process_at;                /* likewise */
    struct table names;                 /* that are taken; its arena also holds the paths */
    VECTOR(struct manifest_file) files; /* that are finished */
    VECTOR(const char *) missing;       /* reasons */
};

struct stream_file {
    struct folder *folder;
    const char *path;
    const char *index_path;
    uint64_t size_bytes;
    uint64_t packet_count;
    uint64_t stream_id;
    VECTOR(struct stand_in) stand_ins;
    struct buffer index; /* entries that are not written yet */
    bool has_index;
};

/*
 * Makes a directory for each trace of the request: the output itself if there is only one. Returns
 * them in the same order, or NULL.
 */
struct folder *folders_make(const struct write_request *request, struct spur_error *error);
void folders_free(struct folder *folders, size_t count);

/* For a loss that has neither a size nor a time. False without memory. */
bool folder_note_missing(struct folder *folder, const char *reason);

/* Adds the manifest to the text, so every stream file must be finished. */
bool folder_write_metadata(struct folder *folder, enum ctf_dialect dialect,
                           const struct buffer *text, struct spur_error *error);

/* Names a new file after a stream. Free it in any case. */
bool stream_file_init(struct stream_file *file, struct folder *folder, const char *name,
                      struct spur_error *error);

/* These three may be called on any thread. */

/* Opens it at that offset; -1 on failure. None is kept open, since there may be thousands. */
int stream_file_open(const struct stream_file *file, uint64_t offset_bytes,
                     struct spur_error *error);
/* Call it before writing that many bytes. It only makes that faster. */
void stream_file_reserve(const struct stream_file *file, int fd, uint64_t size_bytes);
/* Closes it, and reports errno unless all was written. */
bool stream_file_close(const struct stream_file *file, int fd, bool written,
                       struct spur_error *error);

/* Lists the next packet, whose offset it fills in. */
bool stream_file_list(struct stream_file *file, uint64_t words[WORD_COUNT],
                      struct spur_error *error);

/* Writes the rest of its index, and enters it in the folder's manifest. */
bool stream_file_finish(struct stream_file *file, struct spur_error *error);
void stream_file_free(struct stream_file *file);

#endif
