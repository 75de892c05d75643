/* Finds the segments of a trace's files, on several threads where that pays. */
#ifndef SPUR_FORMATS_CTF_READER_SURVEY_H
#define SPUR_FORMATS_CTF_READER_SURVEY_H

#include "formats/ctf/reader/segment.h"

/* Fills an empty survey with the segments of each file in turn. */
void survey_files(struct survey *survey, const struct program *program,
                  const struct data_file *files, size_t count, unsigned threads);

#endif
