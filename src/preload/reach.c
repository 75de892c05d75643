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

/* The loader takes the last. */
bool reach_is_in_environment(char *const *variables)
{
    static const char prefix[] = "LD_PRELOAD=";
    bool is_there = false;
    for (; variables && *variables; variables++)
        if (strncmp(*variables, prefix, strlen(prefix)) == 0)
            is_there = strstr(*variables, PRELOAD_NAME);
    return is_there;
}

static bool is_static(const char *file, size_t size_bytes)
{
    const ElfW(Ehdr) *header = (const void *)file;
    if (size_bytes < sizeof *header || memcmp(file, ELFMAG, SELFMAG) != 0 ||
        header->e_phentsize != sizeof(ElfW(Phdr)) || header->e_phoff > size_bytes ||
        header->e_phnum > (size_bytes - header->e_phoff) / sizeof(ElfW(Phdr)))
        return false;
    for (size_t i = 0; i < header->e_phnum; i++) {
        ElfW(Phdr) part;
        memcpy(&part, file + header->e_phoff + i * sizeof part, sizeof part);
        if (part.p_type == PT_INTERP)
            return false;
    }
    return true;
}

static bool has_something_to_record(const char *file, size_t size_bytes)
{
    const char *sign = strstr(PRELOAD_NAME, "functions") ? "__cyg_profile_func_enter"
                       : strstr(PRELOAD_NAME, "lttng")   ? "lttng_ust_"
                                                         : "";
    return memmem(file, size_bytes, sign, strlen(sign));
}

static enum reach judge(int directory_fd, const char *path, int depth)
{
    struct stat status;
    if (fstatat(directory_fd, path, &status, 0) != 0 || !S_ISREG(status.st_mode) ||
        faccessat(directory_fd, path, X_OK, 0) != 0)
        return REACH_NO_PROGRAM;
    size_t size_bytes = (size_t)status.st_size;
    int fd = openat(directory_fd, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return REACH_ENOUGH;
    char *file = mmap(NULL, size_bytes, PROT_READ, MAP_PRIVATE, fd, 0),
         line[SCRIPT_LINE_BYTES] = "";
    close(fd);
    if (file == MAP_FAILED)
        return REACH_ENOUGH;
    memcpy(line, file, size_bytes < sizeof line ? size_bytes : sizeof line - 1);
    /* The loader looks like a static program, and may be run to start another. */
    bool is_out = is_static(file, size_bytes) && !strstr(path, "/ld-") &&
                  has_something_to_record(file, size_bytes);
    munmap(file, size_bytes);
    if (strncmp(line, "#!", 2) != 0 || depth == DEEPEST_SCRIPT)
        return is_out ? REACH_STATIC : REACH_ENOUGH;
    char *interpreter = line + 2 + strspn(line + 2, " \t");
    interpreter[strcspn(interpreter, " \t\n")] = '\0';
    return *interpreter ? judge(AT_FDCWD, interpreter, depth + 1) : REACH_ENOUGH;
}

enum reach reach_of_file(int fd, const char *path)
{
    char own[sizeof "/proc/self/fd/-2147483648"];
    struct stat status;
    if (fstatat(fd, path, &status, AT_EMPTY_PATH) != 0 || !S_ISREG(status.st_mode))
        return REACH_NO_PROGRAM;
    if (*path)
        return judge(fd, path, 0);
    snprintf(own, sizeof own, "/proc/self/fd/%d", fd);
    return judge(AT_FDCWD, own, 0) == REACH_STATIC ? REACH_STATIC : REACH_ENOUGH;
}

enum reach reach_of_command(const char *name)
{
    if (strchr(name, '/'))
        return judge(AT_FDCWD, name, 0);
    const char *folders = getenv("PATH") ? getenv("PATH") : "/bin:/usr/bin";
    char path[PATH_MAX + 2];
    enum reach reach = REACH_NO_PROGRAM;
    for (size_t size; folders && !reach; folders = folders[size] ? folders + size + 1 : NULL) {
        size = strcspn(folders, ":");
        if (size + strlen(name) >= PATH_MAX)
            continue;
        stpcpy(stpcpy(mempcpy(path, folders, size), size ? "/" : ""), name);
        reach = judge(AT_FDCWD, path, 0);
    }
    return reach;
}
