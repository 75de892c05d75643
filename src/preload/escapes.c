/*
 * Code that will not meet this library: a program that is started without it, and a plug-in that
 * binds past it. The recorder is told, so that the trace does not pass for whole.
 */
#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wordexp.h>

#include "preload/reach.h"
#include "preload/stub.h"

/* It may be in a child of vfork(), so it changes nothing. */
static void check_program(const char *path, enum reach reach, char *const *variables)
{
    bool is_preloaded = reach == REACH_NO_PROGRAM || reach_is_in_environment(variables);
    if (is_preloaded && reach != REACH_STATIC)
        return;
    const char *slash = strrchr(path, '/');
    spur_hooks_note_unhooked(slash   ? slash + 1
                             : *path ? path
                                     : "a program",
                             is_preloaded ? MISSED_FOR_STATIC_LINKING : MISSED_FOR_PRELOAD);
}

#define BY_PATH reach_of_file(AT_FDCWD, path)
#define BY_SEARCH reach_of_command(path)

/* An exec that returns has set errno. */
#define STARTER(name, reach, variables, parameters, ...) \
    EXPORTED int name parameters                         \
    {                                                    \
        check_program(path, reach, variables);           \
        return NEXT(name)(__VA_ARGS__);                  \
    }

STARTER(execve, BY_PATH, given, (const char *path, char *const words[], char *const given[]), path,
        words, given)
STARTER(execvpe, BY_SEARCH, given, (const char *path, char *const words[], char *const given[]),
        path, words, given)
STARTER(execv, BY_PATH, environ, (const char *path, char *const words[]), path, words)
STARTER(execvp, BY_SEARCH, environ, (const char *path, char *const words[]), path, words)

/* NOLINTNEXTLINE(readability-redundant-declaration): musl and older releases of glibc lack it */
EXPORTED int execveat(int fd, const char *path, char *const words[], char *const given[],
                      int flags);
STARTER(execveat, reach_of_file(fd, path), given,
        (int fd, const char *path, char *const words[], char *const given[], int flags), fd, path,
        words, given, flags)

EXPORTED int fexecve(int fd, char *const words[], char *const given[])
{
    check_program("", reach_of_file(fd, ""), given);
    return NEXT(fexecve)(fd, words, given);
}

/* Its actions may change the directory, so a program that is not found may still have run. */
#define SPAWNER(name, reach)                                                                   \
    EXPORTED int name(pid_t *restrict id, const char *restrict path,                           \
                      const posix_spawn_file_actions_t *actions,                               \
                      const posix_spawnattr_t *restrict wishes, char *const words[restrict],   \
                      char *const given[restrict])                                             \
    {                                                                                          \
        int result = NEXT(name)(id, path, actions, wishes, words, given), saved_errno = errno; \
        if (!result)                                                                           \
            check_program(path, (reach) == REACH_STATIC ? REACH_STATIC : REACH_ENOUGH, given); \
        errno = saved_errno;                                                                   \
        return result;                                                                         \
    }

SPAWNER(posix_spawn, BY_PATH)
SPAWNER(posix_spawnp, BY_SEARCH)

/* The C library starts a shell for the next three by a way of its own. */
static void check_shell(void)
{
    check_program("sh", REACH_ENOUGH, environ);
}

EXPORTED int system(const char *command)
{
    if (command)
        check_shell();
    return NEXT(system)(command);
}

EXPORTED FILE *popen(const char *command, const char *mode)
{
    FILE *stream = NEXT(popen)(command, mode);
    if (stream)
        check_shell();
    return stream;
}

EXPORTED int wordexp(const char *restrict text, wordexp_t *restrict result, int flags)
{
    if (!(flags & WRDE_NOCMD) && (strstr(text, "$(") || strchr(text, '`')))
        check_shell();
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
