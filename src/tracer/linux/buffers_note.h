/*
 * The file `.buffers` in a trace's directory. It holds the path of the session's file and a line
 * feed, for as long as that exists. Release 1.0 made a symbolic link, which copiers followed.
 */
#ifndef SPUR_TRACER_LINUX_BUFFERS_NOTE_H
#define SPUR_TRACER_LINUX_BUFFERS_NOTE_H

#include "tracer/linux/session.h"

#define BUFFERS_NOTE ".buffers"

/* Fails with errno. */
bool spur_buffers_note_write(int directory_fd, const char *path);

/* False unless there is one, and it names a session's file. */
bool spur_buffers_note_read(int directory_fd, char path[SESSION_PATH_BYTES]);

#endif
