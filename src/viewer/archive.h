/* Writes a directory as a tar archive, in the GNU form, which has long names and large files. */
#ifndef SPUR_VIEWER_ARCHIVE_H
#define SPUR_VIEWER_ARCHIVE_H

#include "base/error.h"

/* The archive's names start with the directory's own. */
bool archive_write(int fd, const char *directory, struct spur_error *error);

#endif
