#include "record/preloads.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "preload/reach.h"
#include "symbols/binary.h"

static const struct {
    enum preload preload;
    const char *folder, *name;
} libraries[] = {
    {PRELOAD_FUNCTIONS, "", "libspur-functions.so"},
    {PRELOAD_MEMORY, "", "libspur-memory.so"},
    {PRELOAD_LOCKS, "", "libspur-locks.so"},
    {PRELOAD_LTTNG, "/lttng", "liblttng-ust-tracepoint.so.1"},
    {PRELOAD_LTTNG, "/lttng", "liblttng-ust.so.1"},
};

static struct variable {
    const char *name;
    bool is_changed;
    char *old_value; /* NULL if it was not set */
} variables[] = {{"LD_PRELOAD"}, {"LD_LIBRARY_PATH"}, {"ASAN_OPTIONS"}};

/* In the build directory, or beside the tracer that was installed with this command. */
static bool find_folder(char folder[PATH_MAX])
{
    static const char *const places[] = {"preload", SPUR_PRELOADS_FROM_COMMAND};
    char own[PATH_MAX], path[2 * PATH_MAX];
    if (!realpath("/proc/self/exe", own))
        return false;
    *strrchr(own, '/') = '\0';
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        snprintf(path, sizeof path, "%s/%s/%s", own, places[i], libraries->name);
        if (realpath(path, folder)) {
            *strrchr(folder, '/') = '\0';
            return true;
        }
    }
    return false;
}

/* Ours come first, so that they see the calls to an allocator that is preloaded too. */
static bool extend(struct variable *variable, struct buffer *ours)
{
    const char *old = getenv(variable->name);
    struct buffer value = {0};
    if (!ours->size)
        return !ours->failed;
    buffer_append(ours, "", 1);
    if (!ours->failed && old && *old)
        buffer_printf(&value, "%s:%s%c", ours->data + 1, old, '\0');
    variable->is_changed =
        !ours->failed && !value.failed && (!old || (variable->old_value = strdup(old))) &&
        setenv(variable->name, value.size ? value.data : ours->data + 1, true) == 0;
    buffer_free(&value);
    return variable->is_changed;
}

bool preloads_add(unsigned preloads, struct spur_error *error)
{
    char folder[PATH_MAX], path[2 * PATH_MAX];
    if (!preloads)
        return true;
    if (!find_folder(folder))
        return fail(
            error, SPUR_EIO,
            "the libraries that spur preloads are not in %s from its own folder; install it again",
            SPUR_PRELOADS_FROM_COMMAND);
    if (strpbrk(folder, ":;$"))
        return fail(error, SPUR_EIO,
                    "%s: the loader cannot take a path with a colon, semicolon or dollar sign; "
                    "install Spur elsewhere",
                    folder);
    struct buffer names = {0}, folders = {0}, options = {0};
    /* For a program whose own __asan_default_options() hides that of the libraries. */
    buffer_puts(&options, ":" ASAN_MAY_FOLLOW);
    bool is_added = true;
    for (size_t i = 0; is_added && i < COUNT_OF(libraries); i++) {
        if (!(preloads & libraries[i].preload))
            continue;
        snprintf(path, sizeof path, "%s%s/%s", folder, libraries[i].folder, libraries[i].name);
        is_added =
            access(path, R_OK) == 0 || fail(error, SPUR_EIO,
                                            "%s is missing; for --lttng, Spur must be built with "
                                            "LTTng-UST's headers (Debian: liblttng-ust-dev)",
                                            path);
        /* A space would part LD_PRELOAD, but not the list of folders. */
        buffer_printf(&names, ":%s", strchr(folder, ' ') ? libraries[i].name : path);
        if (strchr(folder, ' '))
            buffer_printf(&folders, ":%s%s", folder, libraries[i].folder);
    }
    is_added = is_added && ((extend(&variables[0], &names) && extend(&variables[1], &folders) &&
                             extend(&variables[2], &options)) ||
                            fail_memory(error));
    buffer_free(&names);
    buffer_free(&folders);
    buffer_free(&options);
    return is_added;
}

void preloads_undo(void)
{
    for (struct variable *variable = variables; variable < variables + COUNT_OF(variables);
         variable++) {
        if (variable->is_changed && variable->old_value)
            setenv(variable->name, variable->old_value, true);
        else if (variable->is_changed)
            unsetenv(variable->name);
        free(variable->old_value);
        *variable = (struct variable){variable->name};
    }
}

bool program_find(const char *name, char path[PATH_MAX])
{
    const char *folders = strchr(name, '/') ? "" : getenv("PATH");
    folders = folders ? folders : "/bin:/usr/bin";
    for (size_t size;; folders += size + 1) {
        struct stat status;
        size = strcspn(folders, ":");
        snprintf(path, PATH_MAX, "%.*s%s%s", (int)size, folders, size ? "/" : "", name);
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0)
            return true;
        if (!folders[size])
            return false;
    }
}

const char *preloads_obstacle(char *const *command)
{
    enum reach reach = reach_of(&(struct start){AT_FDCWD, command[0], true, command, .sign = ""});
    return reach > REACH_ENOUGH
               ? spur_missed_explain(&(struct missed_program){.cause = reach_cause(reach)})
               : NULL;
}

unsigned preloads_suited_to(const char *program)
{
    char path[PATH_MAX];
    struct spur_error error;
    struct binary *binary = program_find(program, path) ? binary_open(path, NULL, &error) : NULL;
    unsigned preloads = 0;
    if (binary && (binary_mentions(binary, ".dynstr", "lttng_ust_") ||
                   binary_mentions(binary, "lttng_ust_tracepoints_strings", "")))
        preloads |= PRELOAD_LTTNG;
    if (binary && binary_mentions(binary, ".dynstr", "__cyg_profile_func_enter"))
        preloads |= PRELOAD_FUNCTIONS;
    binary_close(binary);
    return preloads;
}
