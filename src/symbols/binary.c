#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "symbols/elfutils.h"

#define LIBRARY "libdw.so.1"
#define USUAL_DEBUG_FOLDER "/usr/lib/debug"

enum {
    NOTE_STAPSDT = 3
};

struct elfutils elfutils;
static bool is_loaded;

static void load_library(void)
{
    static const char *const names[] = {ELFUTILS_CALLS(LIBRARY_NAME) NULL};
    is_loaded =
        library_load(LIBRARY, names, &elfutils) && elfutils.elf_version(EV_CURRENT) != EV_NONE;
}

/* Files */

/* A trace may name any path, so it must not block on a pipe. A mapping would fault if it shrank. */
static Elf *open_elf(const char *path, int *fd)
{
    struct stat status;
    *fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (*fd < 0)
        return NULL;
    Elf *elf = fstat(*fd, &status) == 0 && S_ISREG(status.st_mode)
                   ? elfutils.elf_begin(*fd, ELF_C_READ, NULL)
                   : NULL;
    if (elf && elfutils.elf_kind(elf) == ELF_K_ELF)
        return elf;
    elfutils.elf_end(elf);
    close(*fd);
    *fd = -1;
    errno = ENOEXEC;
    return NULL;
}

static void spell_build_id(Elf *elf, char *text, size_t room)
{
    const void *bytes;
    ssize_t size = elfutils.dwelf_elf_gnu_build_id(elf, &bytes);
    *text = '\0';
    for (ssize_t i = 0; i < size && (size_t)(2 * i + 2) < room; i++)
        snprintf(text + 2 * i, 3, "%02x", ((const uint8_t *)bytes)[i]);
}

struct binary *binary_open(const char *path, const char *debug_folder, struct spur_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_library);
    if (!is_loaded) {
        error_set(error, SPUR_EIO, "%s: symbols need " LIBRARY "; install it (Debian: libdw1)",
                  path);
        return NULL;
    }
    struct binary *binary = calloc(1, sizeof *binary);
    if (binary) {
        binary->fds[0] = binary->fds[1] = -1;
        binary->path = strdup(path);
        binary->debug_folder = strdup(debug_folder ? debug_folder : USUAL_DEBUG_FOLDER);
    }
    if (!binary || !binary->path || !binary->debug_folder ||
        !(binary->elf = open_elf(path, binary->fds))) {
        error_set_errno(error, "%s", path);
        binary_close(binary);
        return NULL;
    }
    fstat(binary->fds[0], &binary->opened);
    spell_build_id(binary->elf, binary->build_id, sizeof binary->build_id);
    return binary;
}

bool binary_has_changed(const struct binary *binary)
{
    struct stat now;
    return fstat(binary->fds[0], &now) != 0 || now.st_size != binary->opened.st_size ||
           memcmp(&now.st_mtim, &binary->opened.st_mtim, sizeof now.st_mtim) != 0;
}

static void close_elf(Elf **elf, int *fd)
{
    if (*elf) {
        elfutils.elf_end(*elf);
        close(*fd);
    }
    *elf = NULL;
}

void binary_close(struct binary *binary)
{
    if (!binary)
        return;
    binary_free_lines(binary);
    close_elf(&binary->debug_elf, &binary->fds[1]);
    close_elf(&binary->elf, &binary->fds[0]);
    VECTOR_FREE(&binary->functions);
    free(binary->path);
    free(binary->debug_folder);
    free(binary);
}

const char *binary_build_id(const struct binary *binary)
{
    return binary->build_id;
}

static bool is_debug_file(const struct binary *binary, GElf_Word crc)
{
    char build_id[sizeof binary->build_id];
    spell_build_id(binary->debug_elf, build_id, sizeof build_id);
    size_t size;
    const char *bytes = binary->build_id[0] ? NULL : elfutils.elf_rawfile(binary->debug_elf, &size);
    return binary->build_id[0] ? strcmp(build_id, binary->build_id) == 0
                               : bytes && crc32_z(0, (const Bytef *)bytes, size) == crc;
}

PRINTF_LIKE(3, 4)
static bool try_debug_file(struct binary *binary, GElf_Word crc, const char *format, ...)
{
    char path[PATH_MAX];
    va_list values;
    va_start(values, format);
    vsnprintf(path, sizeof path, format, values);
    va_end(values);
    binary->debug_elf = strcmp(path, binary->path) != 0 ? open_elf(path, &binary->fds[1]) : NULL;
    if (binary->debug_elf && !is_debug_file(binary, crc))
        close_elf(&binary->debug_elf, &binary->fds[1]);
    return binary->debug_elf;
}

Elf *binary_debug_elf(struct binary *binary)
{
    GElf_Shdr header;
    if (!binary->has_sought_debug && !binary_find_section(binary->elf, ".debug_line", &header)) {
        GElf_Word crc = 0;
        const char *link = elfutils.dwelf_elf_gnu_debuglink(binary->elf, &crc),
                   *id = binary->build_id;
        const char *path = binary->path, *slash = strrchr(path, '/');
        int size = slash ? (int)(slash + 1 - path) : 0;
        (void)((id[0] && try_debug_file(binary, crc, "%s/.build-id/%.2s/%s.debug",
                                        binary->debug_folder, id, id + 2)) ||
               (link && (try_debug_file(binary, crc, "%.*s%s", size, path, link) ||
                         try_debug_file(binary, crc, "%.*s.debug/%s", size, path, link) ||
                         try_debug_file(binary, crc, "%s/%.*s%s", binary->debug_folder, size, path,
                                        link))));
    }
    binary->has_sought_debug = true;
    return binary->debug_elf ? binary->debug_elf : binary->elf;
}

/* Sections and parts */

static Elf_Scn *find_header(Elf *elf, const char *name, GElf_Shdr *header)
{
    size_t names;
    for (Elf_Scn *section = NULL; elfutils.elf_getshdrstrndx(elf, &names) == 0 &&
                                  (section = elfutils.elf_nextscn(elf, section));) {
        const char *own = elfutils.gelf_getshdr(section, header)
                              ? elfutils.elf_strptr(elf, names, header->sh_name)
                              : NULL;
        if (own && strcmp(own, name) == 0 && header->sh_type != SHT_NOBITS)
            return section;
    }
    return NULL;
}

Elf_Data *binary_find_section(Elf *elf, const char *name, GElf_Shdr *header)
{
    Elf_Scn *section = find_header(elf, name, header);
    Elf_Data *data = section ? elfutils.elf_getdata(section, NULL) : NULL;
    return data && data->d_buf ? data : NULL;
}

bool binary_mentions(struct binary *binary, const char *section, const char *text)
{
    GElf_Shdr header;
    const Elf_Data *data = binary_find_section(binary->elf, section, &header);
    return data && memmem(data->d_buf, data->d_size, text, strlen(text));
}

static bool next_loaded_part(const struct binary *binary, size_t *index, GElf_Phdr *part)
{
    size_t count;
    while (elfutils.elf_getphdrnum(binary->elf, &count) == 0 && *index < count)
        if (elfutils.gelf_getphdr(binary->elf, (int)(*index)++, part) && part->p_type == PT_LOAD)
            return true;
    return false;
}

uint64_t binary_base(const struct binary *binary)
{
    GElf_Phdr part;
    return next_loaded_part(binary, &(size_t){0}, &part) ? part.p_vaddr : 0;
}

bool binary_offset_of(const struct binary *binary, uint64_t address, uint64_t *offset_bytes)
{
    GElf_Phdr part;
    for (size_t index = 0; next_loaded_part(binary, &index, &part);) {
        *offset_bytes = address - part.p_vaddr + part.p_offset;
        if (address - part.p_vaddr < part.p_filesz)
            return true;
    }
    return false;
}

/* Symbols */

struct symbol_walk {
    Elf *elf;
    Elf_Data *data;
    GElf_Shdr header;
    int index;
};

/* The full table if there is one anywhere, or else what the loader needs. */
static struct symbol_walk walk_symbols(struct binary *binary)
{
    struct symbol_walk walk = {.elf = binary->elf};
    if (!(walk.data = binary_find_section(walk.elf, ".symtab", &walk.header)) &&
        !(walk.data =
              binary_find_section(walk.elf = binary_debug_elf(binary), ".symtab", &walk.header)))
        walk.data = binary_find_section(walk.elf = binary->elf, ".dynsym", &walk.header);
    return walk;
}

static const char *next_symbol(struct symbol_walk *walk, int type, GElf_Sym *symbol)
{
    while (walk->data && elfutils.gelf_getsym(walk->data, walk->index++, symbol)) {
        const char *name =
            GELF_ST_TYPE(symbol->st_info) == type && symbol->st_value
                ? elfutils.elf_strptr(walk->elf, walk->header.sh_link, symbol->st_name)
                : NULL;
        if (name && *name)
            return name;
    }
    return NULL;
}

static int compare_symbols(const void *a, const void *b)
{
    const struct symbol_entry *left = a, *right = b;
    int order = COMPARE(left->address, right->address);
    order = order ? order : COMPARE(left->rank, right->rank);
    return order ? order : strcmp(right->name, left->name);
}

const struct symbol_entry *binary_functions(struct binary *binary, size_t *count)
{
    GElf_Sym symbol;
    const char *name;
    if (!binary->has_functions) {
        /* One that is undefined and has an address stands for a library's function in the program.
         */
        for (struct symbol_walk walk = walk_symbols(binary);
             (name = next_symbol(&walk, STT_FUNC, &symbol));) {
            int rank = 8 * (GELF_ST_BIND(symbol.st_info) != STB_LOCAL) -
                       (int)MIN(strspn(name, "_"), (size_t)4);
            if (!VECTOR_PUSH(&binary->functions,
                             (struct symbol_entry){symbol.st_value, symbol.st_size, name, rank}))
                break;
        }
        if (binary_has_changed(binary))
            binary->functions.count = 0;
        VECTOR_SORT(&binary->functions, compare_symbols);
    }
    binary->has_functions = true;
    *count = binary->functions.count;
    return binary->functions.items;
}

const struct symbol_entry *binary_function_at(struct binary *binary, uint64_t address)
{
    size_t low = 0, high;
    const struct symbol_entry *symbols = binary_functions(binary, &high);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (symbols[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const struct symbol_entry *symbol = low ? &symbols[low - 1] : NULL;
    return symbol && address - symbol->address < MAX(symbol->size_bytes, UINT64_C(1)) ? symbol
                                                                                      : NULL;
}

bool binary_find_data(struct binary *binary, const char *name, uint64_t *address)
{
    GElf_Sym symbol;
    const char *own;
    unsigned count = 0;
    for (struct symbol_walk walk = walk_symbols(binary);
         (own = next_symbol(&walk, STT_OBJECT, &symbol));)
        if (strcmp(own, name) == 0 && !count++)
            *address = symbol.st_value;
    return count == 1;
}

/* A note has three addresses and three texts. The second address tells whether the file was moved.
 */
bool binary_list_probes(struct binary *binary, static_probes *probes)
{
    GElf_Shdr header, base;
    GElf_Nhdr note;
    Elf_Data *data = binary_find_section(binary->elf, ".note.stapsdt", &header);
    bool has_base = find_header(binary->elf, ".stapsdt.base", &base);
    uintptr_t words[3];
    if (elfutils.gelf_getclass(binary->elf) != (sizeof *words == 8 ? ELFCLASS64 : ELFCLASS32))
        return true;
    for (size_t at = 0, name_at, content_at;
         data && (at = elfutils.gelf_getnote(data, at, &note, &name_at, &content_at));) {
        const char *content = (const char *)data->d_buf + content_at,
                   *end = content + note.n_descsz;
        const char *texts[4] = {content + MIN(sizeof words, (size_t)note.n_descsz)};
        for (size_t i = 0; i < 3; i++)
            texts[i + 1] = texts[i] < end
                               ? texts[i] + strnlen(texts[i], (size_t)(end - texts[i])) + 1
                               : end + 1;
        if (note.n_type != NOTE_STAPSDT || texts[3] > end)
            continue;
        memcpy(words, content, sizeof words);
        uint64_t shift = has_base ? base.sh_addr - words[1] : 0;
        if (!VECTOR_PUSH(probes,
                         (struct static_probe){texts[0], texts[1], texts[2], words[0] + shift,
                                               words[2] ? words[2] + shift : 0}))
            return false;
    }
    return true;
}
