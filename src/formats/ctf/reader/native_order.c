#include "formats/ctf/reader/native_order.h"

#include "base/bits.h"
#include "formats/ctf/decoder/program.h"

enum {
    MAGIC_BYTES = 4,
    CHUNK_BYTES = 16 << 10,
};

/* Gives 1 if the first magic number in the first bytes is big-endian, -1 if it is not, else 0. */
static int find_magic(const struct data_file *file, uint64_t most_bytes)
{
    uint8_t chunk[CHUNK_BYTES + READ_SLACK_BYTES];
    struct data_handle handle = {0};
    uint64_t end = MIN(file->size_bytes, most_bytes);
    int vote = 0;
    for (uint64_t offset = 0; !vote && offset + MAGIC_BYTES <= end;) {
        size_t size = MIN(end - offset, (uint64_t)CHUNK_BYTES);
        if (!data_handle_read(&handle, file, offset, chunk, size, NULL))
            break;
        for (size_t i = 0; !vote && i + MAGIC_BYTES <= size; i++, offset++)
            vote = (load_be32(chunk + i) == CTF_MAGIC) - (load_le32(chunk + i) == CTF_MAGIC);
    }
    data_handle_close(&handle);
    return vote;
}

bool files_are_big_endian(const struct data_file *files, size_t count)
{
    int64_t votes = 0;
    for (size_t i = 0; i < count; i++)
        votes += find_magic(&files[i], MAGIC_BYTES);
    /* Only where the first packets are damaged. */
    for (size_t i = 0; i < count && !votes; i++)
        votes = find_magic(&files[i], UINT64_MAX);
    return votes > 0;
}
