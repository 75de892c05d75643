#include "preload/loaded.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static void find_build_id(struct loaded *module, const ElfW(Phdr) * part)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers */
    const unsigned char *note = (const void *)(module->bias + part->p_vaddr);
    size_t alignment = part->p_align == 8 ? 8 : 4;
    for (const unsigned char *end = note + part->p_memsz; note + sizeof(ElfW(Nhdr)) <= end;) {
        const ElfW(Nhdr) *header = (const void *)note;
        size_t content_at = sizeof *header + header->n_namesz;
        content_at += -content_at % alignment;
        if (header->n_type == NT_GNU_BUILD_ID && header->n_namesz == sizeof "GNU" &&
            memcmp(header + 1, "GNU", sizeof "GNU") == 0) {
            module->build_id = note + content_at;
            module->build_id_bytes = header->n_descsz;
        }
        note += content_at + header->n_descsz + -header->n_descsz % alignment;
    }
}

struct loaded loaded_describe(const struct dl_phdr_info *info)
{
    struct loaded module = {info->dlpi_name, UINTPTR_MAX, .bias = info->dlpi_addr};
    for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
         part++) {
        uintptr_t begin = module.bias + part->p_vaddr, end = begin + part->p_memsz;
        if (part->p_type == PT_NOTE)
            find_build_id(&module, part);
        if (part->p_type == PT_LOAD) {
            module.begin = begin < module.begin ? begin : module.begin;
            module.end = end > module.end ? end : module.end;
        }
    }
    return module;
}

/* What an entry of the dynamic section points to, or NULL. */
static const void *find_table(const struct dl_phdr_info *info, ElfW(Sxword) tag)
{
    /* NOLINTBEGIN(performance-no-int-to-ptr): the loader gives addresses as numbers */
    const ElfW(Dyn) *entry = NULL;
    for (size_t i = 0; i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_type == PT_DYNAMIC)
            entry = (const void *)(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr);
    while (entry && entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    if (!entry || entry->d_tag != tag)
        return NULL;
    /* The loader has added the bias only if the section can be written. */
    uintptr_t address = entry->d_un.d_ptr;
    return (const void *)(address < info->dlpi_addr ? info->dlpi_addr + address : address);
    /* NOLINTEND(performance-no-int-to-ptr) */
}

struct symbol_range {
    uint32_t begin, end;
};

/* The symbols whose names share a bucket of DT_GNU_HASH with this one. */
static struct symbol_range find_bucket(const void *table, const char *name)
{
    const struct {
        uint32_t bucket_count, first_symbol, filter_count, filter_shift;
        ElfW(Addr) filter[];
    } *header = table;
    const uint32_t *buckets = (const void *)(header->filter + header->filter_count);
    const uint32_t *hashes = buckets + header->bucket_count;
    uint32_t hash = 5381;
    for (; *name; name++)
        hash = hash * 33 + (unsigned char)*name;
    uint32_t begin = header->bucket_count ? buckets[hash % header->bucket_count] : 0, end = begin;
    /* The lowest bit marks the last. */
    while (begin && !(hashes[end++ - header->first_symbol] & 1))
        continue;
    return (struct symbol_range){begin, end};
}

bool loaded_defines(const struct dl_phdr_info *info, const char *name)
{
    const ElfW(Sym) *symbols = find_table(info, DT_SYMTAB);
    const char *names = find_table(info, DT_STRTAB);
    const void *gnu_hash = find_table(info, DT_GNU_HASH);
    /* The older table's second word counts all symbols. */
    const Elf_Symndx *old_hash = find_table(info, DT_HASH);
    struct symbol_range range = gnu_hash ? find_bucket(gnu_hash, name)
                                         : (struct symbol_range){0, old_hash ? old_hash[1] : 0};
    for (uint32_t i = range.begin; symbols && names && i < range.end; i++)
        if (symbols[i].st_shndx != SHN_UNDEF && strcmp(names + symbols[i].st_name, name) == 0)
            return true;
    return false;
}

bool loaded_is_loader(const void *address)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives addresses as numbers */
    const ElfW(Ehdr) *header = (const void *)getauxval(AT_BASE);
    if (!header)
        return false;
    struct loaded loader = loaded_describe(
        &(struct dl_phdr_info){.dlpi_addr = (uintptr_t)header,
                               .dlpi_phdr = (const void *)((const char *)header + header->e_phoff),
                               .dlpi_phnum = header->e_phnum});
    return (uintptr_t)address >= loader.begin && (uintptr_t)address < loader.end;
}

/* The loader keeps a path as it was given, perhaps from a directory that has been left since. */
void loaded_find_path(const struct loaded *module, char path[PATH_MAX])
{
    FILE *maps = module->name[0] != '/' ? fopen("/proc/self/maps", "re") : NULL;
    uintptr_t first_page = module->begin - module->begin % getpagesize();
    const char *found = NULL;
    while (maps && !found && fgets(path, PATH_MAX, maps))
        found = strtoull(path, NULL, 16) == first_page ? strchr(path, '/') : NULL;
    if (maps)
        fclose(maps);
    if (found) {
        memmove(path, found, strlen(found) + 1);
        path[strcspn(path, "\n")] = '\0';
    } else {
        snprintf(path, PATH_MAX, "%s", module->name);
    }
}
