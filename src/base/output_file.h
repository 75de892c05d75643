/*
 * An output, a file or a directory, that appears whole or not at all. It is written under a hidden
 * name and renamed at the end, so a failure or a kill neither harms an existing one nor leaves one
 * that looks complete.
 */
#ifndef SPUR_BASE_OUTPUT_FILE_H
#define SPUR_BASE_OUTPUT_FILE_H

#include "base/audience.h"
#include "base/error.h"

struct output_terms {
    bool replace;
    struct audience audience; /* the umask, and the mode of what is replaced, may narrow it */
};

struct output_file {
    int fd; /* -1 for a directory */
    const char *path;
    char *final_path; /* with links followed */
    char *draft_path; /* NULL where it is written in place, as a device or a pipe is */
    bool replaces;    /* a file, or a directory that is not empty */
    struct output_terms terms;
};

/* A path of NULL or "-" is standard output. The path must outlast the file. */
bool output_file_open(struct output_file *file, const char *path, struct output_terms terms,
                      struct spur_error *error);

/* Fill draft_path. A directory is replaced only if it holds nothing but what own_files.h names. */
bool output_directory_open(struct output_file *file, const char *path, struct output_terms terms,
                           struct spur_error *error);

/* Each closes it. */
bool output_file_commit(struct output_file *file, struct spur_error *error);
void output_file_abandon(struct output_file *file);

#endif
