#include "preload/reach.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* As in Linux. */
    SCRIPT_LINE_BYTES = 256,
    DEEPEST_SCRIPT = 4,
};

/* The linker defines it. */
extern const ElfW(Ehdr) own_header __asm__("__ehdr_start") __attribute__((visibility("hidden")));

/* Of a file that names no loader. A static program that can lie anywhere says that it is one. */
static bool is_shared_object(const char *file, size_t size_bytes, const ElfW(Phdr) * dynamic)
{
    ElfW(Dyn) entry;
    for (size_t at = dynamic->p_offset; at <= size_bytes - sizeof entry; at += sizeof entry) {
        memcpy(&entry, file + at, sizeof entry);
        if (entry.d_tag == DT_NULL)
            return true;
        if (entry.d_tag == DT_FLAGS_1 && entry.d_un.d_val & DF_1_PIE)
            break;
    }
    return false;
}

enum linking {
    LINKED_OTHERWISE,
    LINKED_STATICALLY,
    LINKED_AS_LOADER,
    LINKED_FOR_ANOTHER, /* machine or word size */
};

static enum linking linking_of(const char *file, size_t size_bytes)
{
    const ElfW(Ehdr) *header = (const void *)file;
    if (size_bytes < sizeof *header || memcmp(file, ELFMAG, SELFMAG) != 0)
        return LINKED_OTHERWISE;
    if (header->e_ident[EI_CLASS] != own_header.e_ident[EI_CLASS] ||
        header->e_machine != own_header.e_machine)
        return LINKED_FOR_ANOTHER;
    if (header->e_phentsize != sizeof(ElfW(Phdr)) || header->e_phoff > size_bytes ||
        header->e_phnum > (size_bytes - header->e_phoff) / sizeof(ElfW(Phdr)))
        return LINKED_OTHERWISE;
    bool is_loader = false;
    for (size_t i = 0; i < header->e_phnum; i++) {
        ElfW(Phdr) part;
        memcpy(&part, file + header->e_phoff + i * sizeof part, sizeof part);
        if (part.p_type == PT_INTERP)
            return LINKED_OTHERWISE;
        is_loader |= part.p_type == PT_DYNAMIC && header->e_type == ET_DYN &&
                     is_shared_object(file, size_bytes, &part);
    }
    return is_loader ? LINKED_AS_LOADER : LINKED_STATICALLY;
}

static bool only_looks(const char *word)
{
    return strncmp(word, "--list", 6) == 0 || strcmp(word, "--verify") == 0 ||
           strcmp(word, "--help") == 0 || strcmp(word, "--version") == 0;
}

/* ldd asks the loader of each word size whether a program is its own. */
static bool asks_loader(const char *path, char *const *words)
{
    const char *slash = strrchr(path, '/');
    return strncmp(slash ? slash + 1 : path, "ld-", 3) == 0 && words && words[0] && words[1] &&
           only_looks(words[1]);
}

/* The first word after the loader's options. NULL if there is none, or it is only looked at. */
static const char *program_of_loader(char *const *words)
{
    if (!words || !*words)
        return NULL;
    for (words++; *words && strncmp(*words, "--", 2) == 0; words++) {
        const char *option = *words + 2;
        if (only_looks(*words))
            return NULL;
        /* All others have a value. */
        words += *option && strcmp(option, "inhibit-cache") != 0 && words[1];
    }
    /* It looks for a bare name among the libraries. */
    return *words && strchr(*words, '/') ? *words : NULL;
}

/* The bits count even where the kernel would ignore them. */
static bool changes_identity(const struct stat *status)
{
    return (status->st_mode & S_ISUID && status->st_uid != getuid()) ||
           (status->st_mode & S_ISGID && status->st_mode & S_IXGRP && status->st_gid != getgid());
}

static enum reach judge(int directory_fd, const char *path, struct start *start, int depth)
{
    struct stat status;
    if (fstatat(directory_fd, path, &status, 0) != 0 || !S_ISREG(status.st_mode) ||
        faccessat(directory_fd, path, X_OK, 0) != 0)
        return REACH_NO_PROGRAM;
    size_t size_bytes = (size_t)status.st_size;
    int fd = openat(directory_fd, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return changes_identity(&status) ? REACH_SET_ID : REACH_ENOUGH;
    char *file = mmap(NULL, size_bytes, PROT_READ, MAP_PRIVATE, fd, 0),
         line[SCRIPT_LINE_BYTES] = "";
    close(fd);
    if (file == MAP_FAILED)
        return REACH_ENOUGH;
    memcpy(line, file, size_bytes < sizeof line ? size_bytes : sizeof line - 1);
    enum linking linking = linking_of(file, size_bytes);
    enum reach reach = linking == LINKED_STATICALLY    ? REACH_STATIC
                       : linking == LINKED_FOR_ANOTHER ? REACH_FOREIGN
                       : changes_identity(&status)     ? REACH_SET_ID
                                                       : REACH_ENOUGH;
    if (reach != REACH_ENOUGH && (asks_loader(path, start->words) ||
                                  !memmem(file, size_bytes, start->sign, strlen(start->sign))))
        reach = REACH_ENOUGH;
    munmap(file, size_bytes);
    /* The loader itself ignores the set-ID bits. */
    if (linking == LINKED_AS_LOADER && (start->program = program_of_loader(start->words)) &&
        judge(AT_FDCWD, start->program, &(struct start){.sign = start->sign}, DEEPEST_SCRIPT) ==
            REACH_STATIC)
        return REACH_STATIC;
    if (strncmp(line, "#!", 2) != 0 || depth == DEEPEST_SCRIPT)
        return reach;
    line[strcspn(line, "\n")] = '\0';
    char *rest, *interpreter = strtok_r(line + 2, " \t", &rest);
    if (!interpreter)
        return REACH_ENOUGH;
    char *words[] = {interpreter, strtok_r(NULL, " \t", &rest), NULL};
    return judge(AT_FDCWD, interpreter, &(struct start){.words = words, .sign = start->sign},
                 depth + 1);
}

static enum reach judge_file(struct start *start)
{
    char own[sizeof "/proc/self/fd/-2147483648"];
    struct stat status;
    if (fstatat(start->fd, start->path, &status, AT_EMPTY_PATH) != 0 || !S_ISREG(status.st_mode))
        return REACH_NO_PROGRAM;
    if (*start->path)
        return judge(start->fd, start->path, start, 0);
    snprintf(own, sizeof own, "/proc/self/fd/%d", start->fd);
    enum reach reach = judge(AT_FDCWD, own, start, 0);
    return reach == REACH_NO_PROGRAM ? REACH_ENOUGH : reach;
}

enum reach reach_of(struct start *start)
{
    const char *name = start->path;
    if (!start->is_searched || strchr(name, '/'))
        return judge_file(start);
    const char *folders = getenv("PATH") ? getenv("PATH") : "/bin:/usr/bin";
    char path[PATH_MAX + 2];
    enum reach reach = REACH_NO_PROGRAM;
    for (size_t size; folders && !reach; folders = folders[size] ? folders + size + 1 : NULL) {
        size = strcspn(folders, ":");
        if (size + strlen(name) >= PATH_MAX)
            continue;
        stpcpy(stpcpy(mempcpy(path, folders, size), size ? "/" : ""), name);
        reach = judge(AT_FDCWD, path, start, 0);
    }
    return reach;
}

enum missed_cause reach_cause(enum reach reach)
{
    return reach == REACH_STATIC    ? MISSED_FOR_STATIC_LINKING
           : reach == REACH_FOREIGN ? MISSED_FOR_MACHINE
                                    : MISSED_FOR_SET_ID;
}
