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
#include <sys/syscall.h>
#include <unistd.h>
#include <wordexp.h>

#include "preload/errand.h"
#include "preload/order.h"
#include "preload/stub.h"

/* It may be in a child of vfork(), so all that it changes is here, on the stack. */
struct check {
    struct start start;
    bool is_sure; /* that it runs, even if it is not found */
    bool is_found;
    const char *told; /* the name that the recorder has heard, or NULL */
    enum missed_cause cause;
};

/* GCC's AddressSanitizer asks for this. It holds where a script has replaced ASAN_OPTIONS. */
EXPORTED const char *asan_options(void) __asm__("__asan_default_options");
const char *asan_options(void)
{
    return ASAN_MAY_FOLLOW;
}

static bool is_in_environment(char *const *variables)
{
    const char *variable = order_find_variable(variables);
    return variable && strstr(variable, PRELOAD_NAME);
}

static void tell(void *context)
{
    struct check *check = context;
    check->start.sign = strstr(PRELOAD_NAME, "functions") ? "__cyg_profile_func_enter"
                        : strstr(PRELOAD_NAME, "lttng")   ? "lttng_ust_"
                                                          : "";
    enum reach reach = reach_of(&check->start);
    check->is_found = reach != REACH_NO_PROGRAM;
    bool is_preloaded =
        (!check->is_found && !check->is_sure) || is_in_environment(check->start.variables);
    if (is_preloaded && reach <= REACH_ENOUGH)
        return;
    const char *path = check->start.program ? check->start.program : check->start.path;
    const char *slash = strrchr(path, '/');
    check->told = slash ? slash + 1 : *path ? path : "a program";
    check->cause = is_preloaded ? reach_cause(reach) : MISSED_FOR_PRELOAD;
    spur_hooks_note_unhooked(check->told, check->cause);
}

static void withdraw(void *context)
{
    const struct check *check = context;
    spur_hooks_withdraw_unhooked(check->told, check->cause);
}

static void check_started(struct start start)
{
    struct check check = {start, .is_sure = true};
    errand_run(&check.start, tell, &check);
}

/*
 * After an exec nobody is left to tell, so the word comes first, and is taken back on a failure.
 * The call passes on `ordered`. Without a program to run, the variables may be a bad pointer.
 */
#define CHECKED(call, ...)                                      \
    __extension__({                                             \
        struct check check = {{__VA_ARGS__}};                   \
        errand_run(&check.start, tell, &check);                 \
        char *const *ordered = check.start.variables;           \
        ordered = check.is_found ? IN_ORDER(ordered) : ordered; \
        long result = call;                                     \
        if (check.told)                                         \
            errand_run(&check.start, withdraw, &check);         \
        result;                                                 \
    })

EXPORTED int execve(const char *path, char *const words[], char *const given[])
{
    return (int)CHECKED(NEXT(execve)(path, words, ordered), AT_FDCWD, path, false, words, given);
}

EXPORTED int execvpe(const char *path, char *const words[], char *const given[])
{
    return (int)CHECKED(NEXT(execvpe)(path, words, ordered), AT_FDCWD, path, true, words, given);
}

EXPORTED int execv(const char *path, char *const words[])
{
    return (int)CHECKED(ordered == environ ? NEXT(execv)(path, words)
                                           : NEXT(execve)(path, words, ordered),
                        AT_FDCWD, path, false, words, environ);
}

EXPORTED int execvp(const char *path, char *const words[])
{
    return (int)CHECKED(ordered == environ ? NEXT(execvp)(path, words)
                                           : NEXT(execvpe)(path, words, ordered),
                        AT_FDCWD, path, true, words, environ);
}

/* NOLINTNEXTLINE(readability-redundant-declaration): musl and older releases of glibc lack it */
EXPORTED int execveat(int fd, const char *path, char *const words[], char *const given[],
                      int flags);
EXPORTED int execveat(int fd, const char *path, char *const words[], char *const given[], int flags)
{
    return (int)CHECKED(NEXT(execveat)(fd, path, words, ordered, flags), fd, path, false, words,
                        given);
}

EXPORTED int fexecve(int fd, char *const words[], char *const given[])
{
    return (int)CHECKED(NEXT(fexecve)(fd, words, ordered), fd, "", false, words, given);
}

/* It is a function of its own, so that other system calls pay only for the test. */
__attribute__((noinline)) static long exec_by_number(long number, void *const *values)
{
    bool is_at = number == SYS_execveat;
    void *const *own = values + is_at;
    return CHECKED(is_at ? NEXT(syscall)(number, values[0], own[0], own[1], ordered, own[3])
                         : NEXT(syscall)(number, own[0], own[1], ordered),
                   is_at ? (int)(intptr_t)values[0] : AT_FDCWD, own[0], false, own[1], own[2]);
}

/* As the C library's does, it passes on six values, however many there are. */
EXPORTED long syscall(long number, ...)
{
    va_list rest;
    va_start(rest, number);
    void *a = va_arg(rest, void *), *b = va_arg(rest, void *), *c = va_arg(rest, void *),
         *d = va_arg(rest, void *), *e = va_arg(rest, void *), *f = va_arg(rest, void *);
    va_end(rest);
    return SPUR_RARELY(number == SYS_execve || number == SYS_execveat)
               ? exec_by_number(number, (void *[]){a, b, c, d, e})
               : NEXT(syscall)(number, a, b, c, d, e, f);
}

#define SPAWNER(name, is_searched)                                                             \
    EXPORTED int name(pid_t *restrict id, const char *restrict path,                           \
                      const posix_spawn_file_actions_t *actions,                               \
                      const posix_spawnattr_t *restrict wishes, char *const words[restrict],   \
                      char *const given[restrict])                                             \
    {                                                                                          \
        int result = NEXT(name)(id, path, actions, wishes, words, IN_ORDER(given));            \
        if (!result)                                                                           \
            check_started((struct start){AT_FDCWD, path, is_searched, words, given, actions}); \
        return result;                                                                         \
    }

SPAWNER(posix_spawn, false)
SPAWNER(posix_spawnp, true)

/* The C library starts a shell for the next three by a way of its own. */
static void check_shell(void)
{
    if (!is_in_environment(environ))
        check_started((struct start){AT_FDCWD, "/bin/sh", .variables = environ});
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

/* The C library is asked, unless a trial could set a variable or print a message. */
static bool runs_command(const char *text, int flags)
{
    if (flags & WRDE_NOCMD || (!strstr(text, "$(") && !strchr(text, '`')))
        return false;
    for (const char *at = text; (at = strstr(at, "${")); at++)
        if (strchr("=?", at[strcspn(at, "=?}")]))
            return true;
    wordexp_t trial;
    int saved_errno = errno;
    bool was_busy = preload_is_busy;
    preload_is_busy = true;
    int result = NEXT(wordexp)(text, &trial, WRDE_NOCMD | (flags & WRDE_UNDEF));
    if (!result)
        wordfree(&trial);
    preload_is_busy = was_busy;
    errno = saved_errno;
    return result == WRDE_CMDSUB || result == WRDE_NOSPACE;
}

EXPORTED int wordexp(const char *restrict text, wordexp_t *restrict result, int flags)
{
    if (!is_in_environment(environ) && runs_command(text, flags))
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
