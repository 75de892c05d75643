/*
 * Code that will not meet this library: a program that is started without it, and a plug-in that
 * binds past it. The recorder is told, so that the trace does not pass for whole.
 */
#include <alloca.h>
#include <spawn.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "preload/stub.h"

/* It may be in a child of vfork(), so it changes nothing. */
static void check_environment(const char *path, char *const *variables)
{
    static const char prefix[] = "LD_PRELOAD=";
    for (; variables && *variables; variables++)
        if (strncmp(*variables, prefix, strlen(prefix)) == 0 && strstr(*variables, PRELOAD_NAME))
            return;
    spur_hooks_note_unhooked(strrchr(path, '/') ? strrchr(path, '/') + 1 : path);
}

#define STARTER(name, variables, parameters, ...) \
    EXPORTED int name parameters                  \
    {                                             \
        check_environment(path, variables);       \
        return NEXT(name)(__VA_ARGS__);           \
    }

#define SPAWNER(name)                                                                             \
    STARTER(name, given,                                                                          \
            (pid_t *restrict id, const char *restrict path,                                       \
             const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *restrict wishes, \
             char *const words[restrict], char *const given[restrict]),                           \
            id, path, actions, wishes, words, given)

STARTER(execve, given, (const char *path, char *const words[], char *const given[]), path, words,
        given)
STARTER(execvpe, given, (const char *path, char *const words[], char *const given[]), path, words,
        given)
STARTER(execv, environ, (const char *path, char *const words[]), path, words)
STARTER(execvp, environ, (const char *path, char *const words[]), path, words)
SPAWNER(posix_spawn)
SPAWNER(posix_spawnp)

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
