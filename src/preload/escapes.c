/*
 * Code that will not meet this library: a program that is started without it, and a plug-in that
 * binds past it. The recorder is told, so that the trace does not pass for whole.
 */
#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <wordexp.h>

#include "preload/stub.h"

/* These may run in a child of vfork(), so they change nothing. */

static bool is_preloaded_by(char *const *variables)
{
    static const char prefix[] = "LD_PRELOAD=";
    for (; variables && *variables; variables++)
        if (strncmp(*variables, prefix, strlen(prefix)) == 0 && strstr(*variables, PRELOAD_NAME))
            return true;
    return false;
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

/* Whether it is a program that loads no library, and has something for this one to record. The
 * loader looks like one, and may be run to start another. */
static bool is_out_of_reach(const char *path)
{
    const char *sign = strstr(PRELOAD_NAME, "functions") ? "__cyg_profile_func_enter"
                       : strstr(PRELOAD_NAME, "lttng")   ? "lttng_ust_"
                                                         : "";
    struct stat status;
    int fd =
        stat(path, &status) == 0 && S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    size_t size_bytes = fd < 0 ? 0 : (size_t)status.st_size;
    char *file = size_bytes ? mmap(NULL, size_bytes, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;
    if (fd >= 0)
        close(fd);
    if (file == MAP_FAILED)
        return false;
    bool is_so = is_static(file, size_bytes) && !strstr(path, "/ld-") &&
                 memmem(file, size_bytes, sign, strlen(sign));
    munmap(file, size_bytes);
    return is_so;
}

static bool is_out_of_reach_in_path(const char *name)
{
    const char *folders = getenv("PATH");
    char path[PATH_MAX + 2];
    for (size_t size; folders; folders = folders[size] ? folders + size + 1 : NULL) {
        size = strcspn(folders, ":");
        if (size + strlen(name) >= PATH_MAX)
            continue;
        stpcpy(stpcpy(mempcpy(path, folders, size), size ? "/" : ""), name);
        if (access(path, X_OK) == 0)
            return is_out_of_reach(path);
    }
    return false;
}

static void check_program(const char *path, bool searches, char *const *variables)
{
    int saved_errno = errno;
    const char *slash = strrchr(path, '/');
    bool is_preloaded = is_preloaded_by(variables);
    if (!is_preloaded ||
        (searches && !slash ? is_out_of_reach_in_path(path) : is_out_of_reach(path)))
        spur_hooks_note_unhooked(slash ? slash + 1 : *path ? path : "a program", is_preloaded);
    errno = saved_errno;
}

#define STARTER(name, searches, variables, parameters, ...) \
    EXPORTED int name parameters                            \
    {                                                       \
        check_program(path, searches, variables);           \
        return NEXT(name)(__VA_ARGS__);                     \
    }

#define SPAWNER(name, searches)                                                                   \
    STARTER(name, searches, given,                                                                \
            (pid_t *restrict id, const char *restrict path,                                       \
             const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *restrict wishes, \
             char *const words[restrict], char *const given[restrict]),                           \
            id, path, actions, wishes, words, given)

STARTER(execve, false, given, (const char *path, char *const words[], char *const given[]), path,
        words, given)
STARTER(execvpe, true, given, (const char *path, char *const words[], char *const given[]), path,
        words, given)
STARTER(execv, false, environ, (const char *path, char *const words[]), path, words)
STARTER(execvp, true, environ, (const char *path, char *const words[]), path, words)
SPAWNER(posix_spawn, false)
SPAWNER(posix_spawnp, true)

EXPORTED int fexecve(int fd, char *const words[], char *const given[])
{
    check_program("", false, given);
    return NEXT(fexecve)(fd, words, given);
}

EXPORTED int execveat(int fd, const char *path, char *const words[], char *const given[],
                      int flags);
STARTER(execveat, false, given,
        (int fd, const char *path, char *const words[], char *const given[], int flags), fd, path,
        words, given, flags)

/* The C library starts a shell for these three by a way of its own. */

EXPORTED int system(const char *command)
{
    if (command)
        check_program("/bin/sh", false, environ);
    return NEXT(system)(command);
}

EXPORTED FILE *popen(const char *command, const char *mode)
{
    check_program("/bin/sh", false, environ);
    return NEXT(popen)(command, mode);
}

EXPORTED int wordexp(const char *restrict text, wordexp_t *restrict result, int flags)
{
    if (!(flags & WRDE_NOCMD) && (strstr(text, "$(") || strchr(text, '`')))
        check_program("/bin/sh", false, environ);
    return NEXT(wordexp)(text, result, flags);
}

#define LISTER(name, with_array, variables)                     \
    EXPORTED int name(const char *path, const char *first, ...) \
    {                                                           \
        va_list rest;                                           \
        size_t count = 1;                                       \
        for (va_start(rest, first); va_arg(rest, char *);)      \
            count++;                                            \
        va_end(rest);                                           \
        char **words = alloca((count + 1) * sizeof *words);     \
        words[0] = (char *)first;                               \
        va_start(rest, first);                                  \
        for (size_t i = 1; i <= count; i++)                     \
            words[i] = va_arg(rest, char *);                    \
        char *const *given = variables;                         \
        va_end(rest);                                           \
        return with_array(path, words, given);                  \
    }

LISTER(execl, execve, environ)
LISTER(execlp, execvpe, environ)
LISTER(execle, execve, va_arg(rest, char *const *))

#if defined(STUB) && defined(RTLD_DEEPBIND) && !defined(PRELOAD_GOES_BY_SONAME)

static void note_plugin(void)
{
    spur_hooks_note_missing("the program loaded a plug-in with RTLD_DEEPBIND or dlmopen(), whose "
                            "calls Spur cannot see");
}

static void check_flags(const void *path, int flags, uintptr_t stack_pointer)
{
    (void)stack_pointer;
    if (path && flags & RTLD_DEEPBIND)
        note_plugin();
}

static void check_namespace(const void *namespace, int path, uintptr_t stack_pointer)
{
    (void)path, (void)stack_pointer;
    if ((Lmid_t) namespace != LM_ID_BASE)
        note_plugin();
}

STUB(dlopen, check_flags);
STUB(dlmopen, check_namespace);

#endif
