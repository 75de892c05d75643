/* Converts between dialects by writing new metadata for the same packets. */
#ifndef SPUR_FORMATS_CTF_WRITER_COPY_H
#define SPUR_FORMATS_CTF_WRITER_COPY_H

#include "model/writer.h"

/* As sink_format.copy. */
bool ctf_copy(const struct write_request *request, bool *copied, struct spur_error *error);

#endif
