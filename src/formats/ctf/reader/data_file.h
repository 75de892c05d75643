/*
 * Stream files are read into windows with pread, not mapped. It is as fast, the copy leaves the
 * data in the core's cache, memory stays bounded, and a file that shrinks cannot raise SIGBUS.
 */
#ifndef SPUR_FORMATS_CTF_READER_DATA_FILE_H
#define SPUR_FORMATS_CTF_READER_DATA_FILE_H

#include "model/source.h"

/* Keeps one file open between reads, unless descriptors are scarce. Zero it first. */
struct data_handle {
    const struct data_file *open_file;
    int fd;
};

/* Reads exactly size bytes, and zeroes the READ_SLACK_BYTES after them. */
bool data_handle_read(struct data_handle *handle, const struct data_file *file, uint64_t offset,
                      uint8_t *out, size_t size, struct spur_error *error);

void data_handle_close(struct data_handle *handle);

#endif
