#include "formats/ctf/metadata/elf_file.h"

#include <elf.h>
#include <inttypes.h>
#include <string.h>

#define MEMBER(is_wide, bytes, type, member)                 \
    ((is_wide) ? FOREIGN_MEMBER(bytes, Elf64_##type, member) \
               : FOREIGN_MEMBER(bytes, Elf32_##type, member))

const char *foreign_text(struct foreign_bytes bytes, uint64_t offset)
{
    bool is_whole = offset < bytes.size && memchr(bytes.data + offset, 0, bytes.size - offset);
    return is_whole ? (const char *)bytes.data + offset : NULL;
}

bool elf_file_recognise(const void *data, size_t size)
{
    return size >= EI_NIDENT && memcmp(data, ELFMAG, SELFMAG) == 0;
}

static struct foreign_bytes content_of(struct foreign_bytes file, bool is_wide,
                                       struct foreign_bytes header)
{
    return foreign_part(file, MEMBER(is_wide, header, Shdr, sh_offset),
                        MEMBER(is_wide, header, Shdr, sh_size));
}

/* Notes have the same header in both word sizes. */
static void find_build_id(struct foreign_bytes notes, struct foreign_bytes *build_id)
{
    for (uint64_t at = 0; at + sizeof(Elf32_Nhdr) <= notes.size;) {
        struct foreign_bytes note = foreign_part(notes, at, sizeof(Elf32_Nhdr));
        uint64_t id_bytes = FOREIGN_MEMBER(note, Elf32_Nhdr, n_descsz);
        struct foreign_bytes name = foreign_part(notes, at + note.size, sizeof ELF_NOTE_GNU);
        at += note.size + ((FOREIGN_MEMBER(note, Elf32_Nhdr, n_namesz) + 3) & ~UINT64_C(3));
        if (FOREIGN_MEMBER(note, Elf32_Nhdr, n_type) == NT_GNU_BUILD_ID && name.data &&
            memcmp(name.data, ELF_NOTE_GNU, name.size) == 0)
            *build_id = foreign_part(notes, at, id_bytes);
        at += (id_bytes + 3) & ~UINT64_C(3);
    }
}

bool elf_file_find(const char *path, const void *data, size_t size, const char *section_name,
                   struct foreign_bytes *section, struct foreign_bytes *build_id,
                   struct spur_error *error)
{
    const uint8_t *identity = data;
    bool is_wide = identity[EI_CLASS] == ELFCLASS64;
    struct foreign_bytes file = {data, size, identity[EI_DATA] == ELFDATA2MSB};
    *section = *build_id = (struct foreign_bytes){0};
    if (MEMBER(is_wide, file, Ehdr, e_type) != ET_EXEC)
        return fail(error, SPUR_EINVALID,
                    "%s: it is not an executable with fixed addresses; give the linked firmware",
                    path);
    uint64_t table_offset = MEMBER(is_wide, file, Ehdr, e_shoff);
    uint64_t entry_bytes = is_wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
    struct foreign_bytes table =
        foreign_part(file, table_offset, MEMBER(is_wide, file, Ehdr, e_shnum) * entry_bytes);
    struct foreign_bytes names = content_of(
        file, is_wide,
        foreign_part(table, MEMBER(is_wide, file, Ehdr, e_shstrndx) * entry_bytes, entry_bytes));
    if (!names.size || MEMBER(is_wide, file, Ehdr, e_shentsize) != entry_bytes)
        return fail(error, SPUR_EINVALID,
                    "%s: byte %" PRIu64 ": the table of sections is missing or damaged; give the "
                    "whole file, as the linker wrote it",
                    path, table_offset);
    for (uint64_t at = 0; at < table.size; at += entry_bytes) {
        struct foreign_bytes header = foreign_part(table, at, entry_bytes);
        const char *name = foreign_text(names, MEMBER(is_wide, header, Shdr, sh_name));
        uint64_t type = MEMBER(is_wide, header, Shdr, sh_type);
        if (type == SHT_NOTE && !build_id->data)
            find_build_id(content_of(file, is_wide, header), build_id);
        else if (type == SHT_PROGBITS && name && strcmp(name, section_name) == 0)
            *section = content_of(file, is_wide, header);
    }
    return true;
}
