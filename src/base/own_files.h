/*
 * Which files of a directory are an output's own, and so may be deleted with it. A name alone never
 * decides: the file must also start, or end, as Spur or a tracer writes it.
 *
 *     a CTF trace      metadata, stream files, index/NAME.idx, a recorder's hidden files, and the
 *                      snapshots that its manifest claims
 *     Parquet tables   the three TABLE_OF_*, and those in TABLES_OF_EVENTS
 *     several traces   the directories that the conversion has listed, and nothing else
 */
#ifndef SPUR_BASE_OWN_FILES_H
#define SPUR_BASE_OWN_FILES_H

#include "base/error.h"

/* A collector's stream of the lost packets that belong to no known one. */
#define STREAM_OF_LOSSES "stream_lost"
/* What `record --force` wrote of a trace that failed, within the one that it was to replace. */
#define UNFINISHED_TRACE ".unfinished"

#define TABLE_OF_LOSSES "losses.parquet"
#define TABLE_OF_SPANS "spans.parquet"
#define TABLE_OF_THREADS "threads.parquet"
#define TABLES_OF_EVENTS "events"
/* What the footer of each table has. */
#define TABLE_CREATOR "spur version "

/*
 * Fails if the directory holds anything else, and names that, or if a recorder writes there. The
 * path is for messages.
 */
bool own_files_check(int directory_fd, const char *path, bool may_be_several,
                     struct spur_error *error);

/* Call it on a new output. If that is several traces, it lists them. Fails with errno. */
bool own_files_note_traces(int directory_fd);

/* Whether it has a file that is surely a stream of a CTF trace. */
bool own_files_find_stream(const char *directory);

/* Deletes them, but for the entry of that name, which may be NULL. It follows no link. */
void own_files_remove(int directory_fd, const char *spared);

/* The same for a directory, which goes too if that leaves it empty. */
void own_files_remove_directory(int parent_fd, const char *name);

#endif
