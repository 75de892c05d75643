/* Makes CTF metadata from the descriptions in firmware, which <spur/bare-abi.h> lays out. */
#ifndef SPUR_FORMATS_CTF_METADATA_FIRMWARE_H
#define SPUR_FORMATS_CTF_METADATA_FIRMWARE_H

#include "base/buffer.h"
#include "base/error.h"
#include "model/environment.h"

enum {
    FIRMWARE_ID_BYTES = 16
};

struct firmware {
    uint8_t build_id[FIRMWARE_ID_BYTES]; /* as far as packets carry it; zero if it is not known */
    bool is_big_endian;
    uint32_t core_count;
    uint32_t packet_count;
    uint32_t packet_bytes;
};

/*
 * With the build ID as the trace's UUID, a reader refuses the packets of other firmware. But it
 * would also take two runs for one, so stored metadata has no UUID.
 */
enum firmware_use {
    FIRMWARE_CHECKING,
    FIRMWARE_STORING,
};

/* Whether it is an ELF file, or the descriptions alone, as a target sends them. */
bool firmware_recognise(const void *data, size_t size);

/* Appends TSDL to out, for data that was recognised. `facts` may be NULL. */
bool firmware_describe(const char *path, const void *data, size_t size, enum firmware_use use,
                       struct buffer *out, struct firmware *facts, struct spur_error *error);

/* Whether metadata with this environment was made from an ELF file. */
bool firmware_is_source_of(const struct environment *environment);

#endif
