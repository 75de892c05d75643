/* Checks and restores one sealed packet of a file. */
#ifndef SPUR_FORMATS_CTF_READER_SEALED_H
#define SPUR_FORMATS_CTF_READER_SEALED_H

#include "formats/ctf/reader/walker.h"

/*
 * Reads the packet at offset, whose head is given, and compares its checksum. If it is compressed
 * or encrypted, `restored` then has it as it was before: the head, and the content right after
 * that. One that is cut cannot be checked, and gives what it still holds. The error names the
 * packet.
 */
bool sealed_packet_open(struct walker *walker, const struct data_file *file, uint64_t offset,
                        const struct packet_head *head, bool is_cut, struct buffer *restored,
                        struct spur_error *error);

#endif
