#include "record/kernel/instance.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <mntent.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <tracefs.h>
#include <unistd.h>

/* The kernel gives its first namespaces fixed inode numbers. */
#define FIRST_PID_NAMESPACE 0xEFFFFFFC
#define FIRST_TIME_NAMESPACE 0xEFFFFFFA

#define PROBES_FILE "kprobe_events"
#define USER_PROBES_FILE "uprobe_events"

enum {
    MOST_ATTACH_ROUNDS = 100,
    CLEANING_ATTEMPTS = 100,
    CLEANING_PAUSE_US = 50 * 1000,
};

/* Files */

int instance_open_file(const struct instance *instance, const char *name, int flags)
{
    char *path = tracefs_instance_get_file(instance ? instance->handle : NULL, name);
    int fd = path ? spur_open(AT_FDCWD, path, flags, 0) : -1;
    tracefs_put_tracing_file(path);
    return fd;
}

PRINTF_LIKE(3, 0)
static int open_named(const struct instance *instance, int flags, const char *format,
                      va_list values)
{
    char name[PATH_MAX];
    bool fits = vsnprintf(name, sizeof name, format, values) < (int)sizeof name;
    errno = ENAMETOOLONG;
    return fits ? instance_open_file(instance, name, flags) : -1;
}

/* libtracefs's own reader gives an empty file and a failure the same answer. */
char *instance_read(const struct instance *instance, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    int fd = open_named(instance, O_RDONLY, format, values);
    va_end(values);
    struct buffer text = {0};
    ssize_t size = -1;
    while (fd >= 0 && buffer_reserve(&text, BUFSIZ + 1) &&
           (size = TEMP_FAILURE_RETRY(read(fd, text.data + text.size, BUFSIZ))) > 0)
        text.size += size;
    int cause = errno;
    spur_close(fd);
    if (size == 0)
        text.data[text.size] = '\0';
    else
        buffer_free(&text);
    errno = cause;
    return text.data;
}

/* It never truncates: that would delete everybody's probes. */
bool instance_write(const struct instance *instance, const char *text, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    int fd = open_named(instance, O_WRONLY | O_APPEND, format, values);
    va_end(values);
    bool is_written = fd >= 0 && TEMP_FAILURE_RETRY(write(fd, text, strlen(text))) > 0;
    int cause = errno;
    spur_close(fd);
    errno = cause;
    return is_written;
}

/* Access */

static bool fail_access(const char *place, struct spur_error *error)
{
    if (errno != EACCES && errno != EPERM && errno != EROFS)
        return fail_errno(error, "%s", place);
    return fail(error, SPUR_EIO, "%s: %s; %s", place, strerror(errno),
                geteuid() ? "kernel events need root, so run spur under sudo"
                          : "mount tracefs writable, outside any container or kernel lockdown");
}

/* Asked where tracefs is, libtracefs would mount it. */
static bool is_mounted(void)
{
    FILE *mounts = setmntent("/proc/mounts", "re");
    const struct mntent *mount = NULL;
    while (mounts && (mount = getmntent(mounts)) && strcmp(mount->mnt_type, "tracefs") != 0)
        continue;
    if (mounts)
        endmntent(mounts);
    return mount;
}

bool instance_check_access(struct spur_error *error)
{
    tep_set_loglevel(TEP_LOG_NONE);
    tracefs_set_loglevel(TEP_LOG_NONE);
    if (!is_mounted() || !tracefs_tracing_dir())
        return fail(error, SPUR_EIO,
                    "tracefs is not mounted, so there are no kernel events; as root, run: "
                    "mount -t tracefs tracefs /sys/kernel/tracing");
    int fd = instance_open_file(NULL, "available_events", O_RDONLY);
    if (fd < 0)
        return fail_access(tracefs_tracing_dir(), error);
    spur_close(fd);
    return true;
}

static bool is_in_namespace(const char *path, ino_t first)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_ino != first;
}

/* tracefs would follow whichever process has our command's number outside. */
static bool check_namespaces(struct spur_error *error)
{
    bool has_own_ids = is_in_namespace("/proc/self/ns/pid", FIRST_PID_NAMESPACE);
    if (!has_own_ids && !is_in_namespace("/proc/self/ns/time", FIRST_TIME_NAMESPACE))
        return true;
    return fail(error, SPUR_EIO,
                "spur runs in a %s namespace, which kernel events know nothing of; run it outside "
                "the container",
                has_own_ids ? "PID" : "time");
}

/* Removing */

/* Removes the probes whose instance is gone. A line reads "p:GROUP/EVENT FUNCTION". */
static bool remove_orphans_of(const char *file, const char *own_group)
{
    bool own_are_gone = true;
    char *text = instance_read(NULL, "%s", file);
    for (char *rest = text, *line; (line = take_line(&rest));) {
        if (strncmp(line, "p:", 2) != 0 || !format_is_probe_group(line + 2))
            continue;
        char group[INSTANCE_NAME_BYTES] = "";
        memcpy(group, line + 2, sizeof group - 1);
        line[0] = '-';
        line[strcspn(line, " ")] = '\0';
        if (!tracefs_instance_exists(group) && !instance_write(NULL, line, "%s", file) &&
            errno != ENOENT && strcmp(group, own_group) == 0)
            own_are_gone = false;
    }
    free(text);
    return own_are_gone;
}

static bool remove_orphaned_probes(const char *own_group)
{
    bool are_gone = remove_orphans_of(PROBES_FILE, own_group);
    return remove_orphans_of(USER_PROBES_FILE, own_group) && are_gone;
}

static int remove_if_orphaned(const char *name, void *directory_fd)
{
    if (format_is_probe_group(name) && strlen(name) == INSTANCE_NAME_BYTES - 1)
        unlinkat(*(int *)directory_fd, name, AT_REMOVEDIR);
    return 0;
}

bool instance_close(struct instance *instance, struct spur_error *error)
{
    if (!instance->handle)
        return true;
    spur_close(instance->switch_fd);
    spur_close(instance->threads_fd);
    spur_close(instance->release_fd);
    /* Another recording that starts now may be quicker. */
    bool is_gone =
        tracefs_instance_destroy(instance->handle) == 0 || !tracefs_instance_exists(instance->name);
    tracefs_instance_free(instance->handle);
    instance->handle = NULL;
    return (is_gone && remove_orphaned_probes(instance->name)) ||
           fail(error, SPUR_EIO,
                "%s: %s is still in use there; the next recording of the kernel removes it",
                tracefs_tracing_dir(), instance->name);
}

/* Making */

static bool create(struct instance *instance, struct spur_error *error)
{
    char place[PATH_MAX];
    snprintf(place, sizeof place, "%s/instances", tracefs_tracing_dir());
    struct trace_identity random;
    int directory_fd = spur_open(AT_FDCWD, place, O_RDONLY | O_DIRECTORY, 0);
    bool is_made = directory_fd >= 0 && spur_identity_renew_uuid(&random) &&
                   TEMP_FAILURE_RETRY(flock(directory_fd, LOCK_EX)) == 0;
    if (is_made) {
        snprintf(instance->name, sizeof instance->name, INSTANCE_PREFIX "%.*s",
                 INSTANCE_NAME_DIGITS, strrchr(random.uuid_text, '-') + 1);
        tracefs_instances_walk(remove_if_orphaned, &directory_fd);
        remove_orphaned_probes(instance->name);
        is_made = (instance->handle = tracefs_instance_create(instance->name)) &&
                  (instance->switch_fd = instance_open_file(instance, "tracing_on", O_WRONLY)) >= 0;
    }
    if (!is_made)
        fail_access(place, error);
    spur_close(directory_fd);
    return is_made;
}

static bool set(const struct instance *instance, const char *file, const char *text,
                struct spur_error *error)
{
    return instance_write(instance, text, "%s", file) ||
           fail(error, SPUR_EIO, "tracefs: cannot set %s to %s: %s; %s", file, text,
                strerror(errno),
                errno == ENOMEM ? "lower --buffer-size" : "kernel events need Linux 5.7 or later");
}

static const char *list_of(const struct instance *instance)
{
    return instance->scope != OF_COMMAND ? "set_event_notrace_pid" : "set_event_pid";
}

static bool configure(struct instance *instance, size_t buffer_bytes, struct spur_error *error)
{
    char size[24];
    snprintf(size, sizeof size, "%zu", buffer_bytes >> 10);
    /* A new instance has the options of the top one, whatever somebody has made of those. */
    const char *const settings[][2] = {
        {"tracing_on", "0"},
        {"trace_clock", "boot"},
        /* Only then does a page tell that events before it are missing. */
        {"options/overwrite", "1"},
        {"options/disable_on_free", "1"},
        {"options/event-fork", "1"},
        {"buffer_size_kb", size},
        /* So that poll() answers to the first event. */
        {"buffer_percent", "0"},
    };
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (!set(instance, settings[i][0], settings[i][1], error))
            return false;
    /* A kernel that is built without stack traces lacks these. */
    instance_write(instance, "0", "options/stacktrace");
    instance_write(instance, "0", "options/userstacktrace");
    if ((instance->release_fd = instance_open_file(instance, "free_buffer", O_WRONLY)) < 0)
        return fail_access("tracefs: free_buffer", error);
    const char *list = list_of(instance);
    return (instance->threads_fd = instance_open_file(instance, list, O_WRONLY)) >= 0 ||
           fail(error, SPUR_EIO, "tracefs: %s: %s; kernel events need Linux 5.7 or later", list,
                strerror(errno));
}

static bool add_probe(const struct instance *instance, const char *function,
                      struct spur_error *error)
{
    struct buffer line = {0};
    buffer_printf(&line, "p:%s/", instance->name);
    for (const char *at = function; *at; at++)
        buffer_append(&line, *at == '.' ? "_" : at, 1);
    buffer_printf(&line, " %s%c", function, '\0');
    bool is_added = !line.failed && instance_write(NULL, line.data, PROBES_FILE);
    int cause = errno;
    buffer_free(&line);
    if (is_added || cause == EEXIST)
        return true;
    if (!tracefs_file_exists(NULL, PROBES_FILE))
        return fail(error, SPUR_EIO, "--kprobe: this kernel has no probes; it needs %s",
                    "CONFIG_KPROBE_EVENTS");
    return fail(error, SPUR_EIO,
                "--kprobe %s: the kernel %s; available_filter_functions in %s lists what it can "
                "probe",
                function,
                cause == ENOENT          ? "has no such function"
                : cause == EADDRNOTAVAIL ? "has several functions of that name"
                                         : "refuses to probe that",
                tracefs_tracing_dir());
}

/* The kernel's language has no way to quote a path, so it gets that of a descriptor. */
static bool add_user_probe(const struct instance *instance, const struct user_probe *probe,
                           size_t index, struct spur_error *error)
{
    int fd = spur_open(AT_FDCWD, probe->path, O_RDONLY, 0);
    struct buffer line = {0};
    buffer_printf(&line, "p:%s/" USER_PROBE_PREFIX "%zu /proc/self/fd/%d:%#" PRIx64, instance->name,
                  index, fd, probe->offset_bytes);
    if (probe->semaphore_offset_bytes)
        buffer_printf(&line, "(%#" PRIx64 ")", probe->semaphore_offset_bytes);
    buffer_printf(&line, "%s%c", probe->fetches, '\0');
    bool is_added =
        (fd >= 0 && !line.failed && instance_write(NULL, line.data, USER_PROBES_FILE)) ||
        fail(error, SPUR_EIO, "%s: the kernel refuses to probe %s: %s; %s", probe->path,
             probe->name, strerror(errno),
             tracefs_file_exists(NULL, USER_PROBES_FILE) ? "see error_log in tracefs"
                                                         : "it needs CONFIG_UPROBE_EVENTS");
    spur_close(fd);
    buffer_free(&line);
    return is_added;
}

/*
 * A probe slows every process that runs its file, so it must go even if we are killed. A process
 * that is no child of ours waits for our end of a pipe to close, and then removes what is left.
 */
static bool leave_cleaner(const struct instance *instance, struct spur_error *error)
{
    int ends[2];
    pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (child == 0 && setsid() > 0 && fork() == 0) {
        dup2(ends[0], STDIN_FILENO);
        closefrom(STDIN_FILENO + 1);
        TEMP_FAILURE_RETRY(read(STDIN_FILENO, &(char){0}, 1));
        /* Our other descriptors may be closed a little later than that one. */
        for (int i = 0; i < CLEANING_ATTEMPTS && tracefs_instance_exists(instance->name) &&
                        tracefs_instance_destroy(instance->handle) != 0;
             i++)
            usleep(CLEANING_PAUSE_US);
        remove_orphaned_probes(instance->name);
    }
    if (child == 0)
        _exit(0);
    if (child < 0)
        return fail_errno(error, "cannot start the process that removes the probes");
    close(ends[0]);
    waitpid(child, NULL, 0);
    return true;
}

bool instance_open(struct instance *instance, enum instance_scope scope, size_t buffer_bytes,
                   struct spur_error *error)
{
    *instance =
        (struct instance){.switch_fd = -1, .threads_fd = -1, .release_fd = -1, .scope = scope};
    return instance_check_access(error) && check_namespaces(error) && create(instance, error) &&
           configure(instance, buffer_bytes, error);
}

bool instance_add_probes(struct instance *instance, const struct kernel_options *options,
                         struct spur_error *error)
{
    bool is_open = true;
    for (size_t i = 0; is_open && i < options->probes.count; i++)
        is_open = add_probe(instance, options->probes.items[i], error);
    is_open = is_open && (!options->user_probes.list.count || leave_cleaner(instance, error));
    for (size_t i = 0; is_open && i < options->user_probes.list.count; i++)
        is_open = add_user_probe(instance, &options->user_probes.list.items[i], i, error);
    return is_open;
}

static bool add_thread(const struct instance *instance, pid_t thread_id)
{
    char id[24];
    return write(instance->threads_fd, id, snprintf(id, sizeof id, "%d\n", thread_id)) > 0;
}

bool instance_start(const struct instance *instance)
{
    /*
     * Fetching events makes events, and so does showing them. The recorder is left out only now,
     * so that the command does not inherit that, while its later threads and children do.
     */
    return (instance->scope == OF_ALL ||
            add_thread(instance, instance->scope == OF_COMMAND ? getpid() : getppid())) &&
           write(instance->switch_fd, "1", 1) == 1;
}

/* Returns how many were not on the list, or -1. Each write stops the world, so all go at once. */
static int add_new_threads(const struct instance *instance, pid_t process_id)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/task", process_id);
    struct buffer ids = {0};
    struct dirent **entries;
    int count = scandir(path, &entries, NULL, NULL), added = 0;
    char *listed = count < 0 ? NULL : instance_read(instance, "%s", list_of(instance));
    for (int i = 0; i < count; free(entries[i++])) {
        if (listed && entries[i]->d_name[0] != '.' && !has_line(listed, entries[i]->d_name)) {
            buffer_printf(&ids, "%s\n", entries[i]->d_name);
            added++;
        }
    }
    bool is_written = listed && !ids.failed;
    for (ssize_t at = 0, size; is_written && (size_t)at < ids.size; at += size)
        is_written = (size = write(instance->threads_fd, ids.data + at, ids.size - at)) > 0;
    /* With an empty list the kernel would follow everybody. */
    if (is_written && !added && !*listed) {
        errno = ESRCH;
        is_written = false;
    }
    if (count >= 0)
        free(entries);
    free(listed);
    buffer_free(&ids);
    return is_written ? added : -1;
}

/* The kernel adds the threads that listed ones start, but not those that start while we write. */
bool instance_attach(const struct instance *instance, pid_t process_id, struct spur_error *error)
{
    int added = 1;
    for (int round = 0; round < MOST_ATTACH_ROUNDS && added > 0; round++)
        added = add_new_threads(instance, instance->scope == OF_COMMAND ? process_id : getpid());
    if (added > 0)
        return fail(error, SPUR_EIO,
                    "process %d starts threads faster than the kernel can be told of them; try "
                    "--system-wide",
                    process_id);
    return (added == 0 && write(instance->switch_fd, "1", 1) == 1) ||
           fail_errno(error, "cannot follow the threads of process %d", process_id);
}

void instance_halt(const struct instance *instance)
{
    tracefs_trace_off_fd(instance->switch_fd);
}
