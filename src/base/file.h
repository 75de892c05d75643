/* Whole reads and writes, which carry on after signals and short transfers. */
#ifndef SPUR_BASE_FILE_H
#define SPUR_BASE_FILE_H

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

/* Returns how many bytes were read, fewer only at the end of the file, or -1 with errno. */
ssize_t file_read_at(int fd, void *data, size_t size, uint64_t offset);

/* Sets errno on failure. */
bool file_write_all(int fd, const void *data, size_t size);

/* TMPDIR or /var/tmp. */
const char *file_temporary_directory(void);

/* Returns a descriptor of a new file there that has no name; or -1. */
int file_open_temporary(struct spur_error *error);

/* Appends a file to out. One of more than limit_bytes is refused. */
bool file_load(const char *path, size_t limit_bytes, struct buffer *out, struct spur_error *error);

#endif
