/* Finds a section and the build ID in an ELF file, of either word size and byte order. */
#ifndef SPUR_FORMATS_CTF_METADATA_ELF_FILE_H
#define SPUR_FORMATS_CTF_METADATA_ELF_FILE_H

#include "base/error.h"

/* Bytes in the order of some machine. */
struct foreign_bytes {
    const uint8_t *data; /* NULL if there are none */
    size_t size;
    bool is_big_endian;
};

/* Gives 0 for a number that does not lie within them. */
static inline uint64_t foreign_number(struct foreign_bytes bytes, uint64_t offset, size_t size)
{
    uint64_t number = 0;
    for (size_t i = 0; offset <= bytes.size && size <= bytes.size - offset && i < size; i++)
        number = number << 8 | bytes.data[offset + (bytes.is_big_endian ? i : size - 1 - i)];
    return number;
}

#define FOREIGN_MEMBER(bytes, type, member) \
    foreign_number(bytes, offsetof(type, member), sizeof(((type *)NULL)->member))

/* Gives none for a part that does not lie within them. */
static inline struct foreign_bytes foreign_part(struct foreign_bytes bytes, uint64_t offset,
                                                uint64_t size)
{
    bool fits = bytes.data && offset <= bytes.size && size <= bytes.size - offset;
    return (struct foreign_bytes){fits ? bytes.data + offset : NULL, fits ? size : 0,
                                  bytes.is_big_endian};
}

/* Gives NULL unless a whole C string starts there. */
const char *foreign_text(struct foreign_bytes bytes, uint64_t offset);

bool elf_file_recognise(const void *data, size_t size);

/* Fails only on damage, and on a file that is not linked. The results point into the data. */
bool elf_file_find(const char *path, const void *data, size_t size, const char *section_name,
                   struct foreign_bytes *section, struct foreign_bytes *build_id,
                   struct spur_error *error);

#endif
