/* The directory of one written trace, and its files. */
#ifndef SPUR_FORMATS_CTF_WRITER_FOLDER_H
#define SPUR_FORMATS_CTF_WRITER_FOLDER_H

#include "base/table.h"
#include "formats/ctf/index.h"
#include "model/writer.h"

struct folder {
    const struct write_request *request;
    const char *path;
    bool reserves_space;
    struct table names; /* that are taken; its arena also holds the paths */
};

struct stream_file {
    const struct folder *folder;
    const char *path;
    const char *index_path;
    uint64_t size_bytes;
    struct buffer index; /* entries that are not written yet */
    bool has_index;
};

/*
 * Makes a directory for each trace of the request: the output itself if there is only one. Returns
 * them in the same order, or NULL.
 */
struct folder *folders_make(const struct write_request *request, struct spur_error *error);
void folders_free(struct folder *folders, size_t count);

bool folder_write_metadata(struct folder *folder, const struct buffer *text,
                           struct spur_error *error);

/* Names a new file after a stream. Free the file's index in any case. */
bool stream_file_init(struct stream_file *file, struct folder *folder, const char *name,
                      struct spur_error *error);

/* Opens it at its end; -1 on failure. None is kept open, since there may be thousands. */
int stream_file_open(const struct stream_file *file, struct spur_error *error);
/* Call it before adding that many bytes at the end. It only makes that faster. */
void stream_file_reserve(const struct stream_file *file, int fd, uint64_t size_bytes);
/* Closes it, and reports errno unless all was written. */
bool stream_file_close(const struct stream_file *file, int fd, bool written,
                       struct spur_error *error);

/* Lists the next packet, whose offset it fills in. */
bool stream_file_list(struct stream_file *file, uint64_t words[WORD_COUNT],
                      struct spur_error *error);
bool stream_file_flush_index(struct stream_file *file, struct spur_error *error);

#endif
