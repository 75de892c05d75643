/* CTF 1.6 leaves the byte order out of its metadata: it is that of the packets' magic number. */
#ifndef SPUR_FORMATS_CTF_READER_NATIVE_ORDER_H
#define SPUR_FORMATS_CTF_READER_NATIVE_ORDER_H

#include "formats/ctf/reader/data_file.h"

/* False also if no magic number is found. Files that cannot be read are left for the survey. */
bool files_are_big_endian(const struct data_file *files, size_t count);

#endif
