/*
 * Linked into the command with --wrap. FAIL_ALLOCATION=N or FAIL_WRITE=N makes the Nth call of that
 * kind fail, and standard error then gets the line "injected".
 */
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/types.h>

static atomic_long allocations_left, writes_left;

__attribute__((constructor)) static void read_requests(void)
{
    const char *allocation = getenv("FAIL_ALLOCATION"), *write = getenv("FAIL_WRITE");
    allocations_left = allocation ? strtol(allocation, NULL, 10) : 0;
    writes_left = write ? strtol(write, NULL, 10) : 0;
}

static bool is_due(atomic_long *left, int code)
{
    if (atomic_fetch_sub(left, 1) != 1)
        return false;
    fputs("injected\n", stderr);
    errno = code;
    return true;
}

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker's names
#define WRAP(type, name, parameters, arguments, left, code, failure)    \
    type __real_##name parameters;                                      \
    type __wrap_##name parameters;                                      \
    type __wrap_##name parameters                                       \
    {                                                                   \
        return is_due(&left, code) ? failure : __real_##name arguments; \
    }
#define ALLOCATION(type, name, parameters, arguments, failure) \
    WRAP(type, name, parameters, arguments, allocations_left, ENOMEM, failure)
#define WRITE(type, name, parameters, arguments) \
    WRAP(type, name, parameters, arguments, writes_left, ENOSPC, -1)

// clang-format off
ALLOCATION(void *, malloc, (size_t size), (size), NULL)
ALLOCATION(void *, calloc, (size_t count, size_t size), (count, size), NULL)
ALLOCATION(void *, realloc, (void *old, size_t size), (old, size), NULL)
ALLOCATION(int, posix_memalign, (void **out, size_t to, size_t size), (out, to, size), ENOMEM)
ALLOCATION(char *, strdup, (const char *text), (text), NULL)
ALLOCATION(char *, strndup, (const char *text, size_t size), (text, size), NULL)
ALLOCATION(int, pthread_create,
           (pthread_t *thread, const pthread_attr_t *how, void *(*run)(void *), void *with),
           (thread, how, run, with), EAGAIN)
WRITE(ssize_t, write, (int fd, const void *data, size_t size), (fd, data, size))
WRITE(ssize_t, pwrite64, (int fd, const void *data, size_t size, off_t at), (fd, data, size, at))
WRITE(ssize_t, copy_file_range,
      (int from, off_t *from_at, int to, off_t *to_at, size_t size, unsigned flags),
      (from, from_at, to, to_at, size, flags))
WRITE(int, fsync, (int fd), (fd))
// clang-format on

__attribute__((format(printf, 2, 3))) int __wrap_asprintf(char **out, const char *format, ...);
int __wrap_asprintf(char **out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int size = is_due(&allocations_left, ENOMEM) ? -1 : vasprintf(out, format, arguments);
    va_end(arguments);
    return size;
}
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses)
