/*
 * The first program to see SPUR_OUTPUT, the founder, forks a recorder. A process rather than a
 * thread, because it then outlives a crash, an exec or a daemon's parent, and the program stays as
 * single-threaded as it was. It ends when the founder and every other member have gone.
 */
#include "tracer/linux/standalone.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tracer/linux/buffers_note.h"
#include "tracer/linux/forks.h"
#include "tracer/linux/recorder.h"

enum {
    /* How long to wait for a recording that another program is just starting. */
    JOIN_ATTEMPTS = 200,
    JOIN_PAUSE_US = 10 * 1000,
    /* How long the program's exit waits for a collector. The recorder goes on by itself. */
    SEND_CHECKS = 1000,
    SEND_PAUSE_US = 1000,
    /* How long it waits for a child that may be between two programs. */
    EXEC_CHECKS = 100,
    EXEC_PAUSE_US = 1000,
};

struct watch {
    struct recorder recorder;
    int founder_fd; /* readable once the founder has exited; -1 before Linux 5.3 */
};

void spur_report(const char *format, ...)
{
    char line[SESSION_LINE_BYTES];
    va_list values;
    va_start(values, format);
    vsnprintf(line, sizeof line, format, values);
    va_end(values);
    for (char *next = line; *next; next++)
        if ((unsigned char)*next < ' ')
            *next = '?';
    dprintf(STDERR_FILENO, "spur: %s\n", line);
}

/* The recorder's process */

/* Whoever reads the program's pipes and sockets must see them close when the program does. */
static void close_inherited_files(const struct watch *watch)
{
    const int kept[] = {STDERR_FILENO, watch->founder_fd, watch->recorder.session_fd,
                        watch->recorder.transcript.output.directory_fd,
                        watch->recorder.transcript.output.live_fd};
    for (int first = 0;;) {
        int next_kept = INT_MAX;
        for (size_t i = 0; i < sizeof kept / sizeof *kept; i++)
            if (kept[i] >= first && kept[i] < next_kept)
                next_kept = kept[i];
        if (next_kept > first)
            spur_close_between(first, next_kept - 1);
        if (next_kept == INT_MAX)
            return;
        first = next_kept + 1;
    }
}

static bool has_forks(void *header)
{
    return spur_forks_find(header, false);
}

static void *stop_after_members(void *argument)
{
    struct watch *watch = argument;
    /* The founder is no member while it is between exec and its constructors. */
    struct pollfd founder = {.fd = watch->founder_fd, .events = POLLIN};
    while (founder.fd >= 0 && poll(&founder, 1, -1) < 0 && errno == EINTR)
        continue;
    struct session_header *header = watch->recorder.session.header;
    header->founder_gone = true;
    if (spur_recorder_await_members(&watch->recorder, has_forks, header))
        spur_report("process %d is still running; what it starts from now on is not recorded",
                    spur_forks_find(header, false));
    spur_recorder_stop(&watch->recorder);
    return NULL;
}

static _Noreturn void be_recorder(struct watch *watch)
{
    struct recorder *recorder = &watch->recorder;
    spur_recorder_guard(recorder);
    recorder->session.header->recorder_id = getpid();
    prctl(PR_SET_NAME, "spur-recorder");
    close_inherited_files(watch);
    pthread_t watcher;
    int status = pthread_create(&watcher, NULL, stop_after_members, watch);
    if (status != 0) {
        spur_report("cannot start the recorder: %s; not recording", strerror(status));
        recorder->session.header->ended = true;
        spur_recorder_cancel(recorder);
        _exit(EXIT_FAILURE);
    }
    spur_recorder_run(recorder);
    spur_transcript_summarize(&recorder->transcript, "recorded", spur_report);
    _exit(EXIT_SUCCESS);
}

/*
 * Forks twice, so that the program's wait() never meets the recorder. With every signal blocked and
 * no terminal, the recorder runs none of the program's handlers and survives its Ctrl-C.
 */
static bool fork_recorder(struct watch *watch, struct session *session)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t child = fork();
    if (child == 0) {
        spur_session_leave(session);
        setsid();
        pid_t grandchild = fork();
        if (grandchild == 0)
            be_recorder(watch);
        _exit(grandchild < 0 ? errno : 0);
    }
    int cause = errno;
    if (child > 0) {
        int status = 0;
        waitpid(child, &status, 0);
        cause = WEXITSTATUS(status);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = cause;
    return cause == 0;
}

/* The program's side */

static bool found_session(struct watch *watch, struct session *session)
{
    watch->recorder.session.header->founder_id = getpid();
    watch->founder_fd = syscall(SYS_pidfd_open, getpid(), 0);
    bool started =
        spur_session_join(session, watch->recorder.session.path) && fork_recorder(watch, session);
    if (started) {
        spur_recorder_release(&watch->recorder);
    } else {
        spur_report("cannot start the recorder: %s; not recording", strerror(errno));
        spur_session_leave(session);
        spur_recorder_cancel(&watch->recorder);
    }
    spur_close(watch->founder_fd);
    return started;
}

static bool join_through_note(struct session *session, const char *directory)
{
    char path[SESSION_PATH_BYTES];
    struct stat status;
    int directory_fd = spur_open(AT_FDCWD, directory, O_RDONLY | O_DIRECTORY, 0);
    bool is_named = spur_buffers_note_read(directory_fd, path);
    spur_close(directory_fd);
    /* Only the user's own recording may get the events, whoever can write to the directory. */
    return is_named && lstat(path, &status) == 0 && status.st_uid == geteuid() &&
           spur_session_join(session, path);
}

/* Children then reach the same trace from any working directory. */
static void make_variable_absolute(const char *directory)
{
    char absolute[PATH_MAX];
    if (directory[0] != '/' && realpath(directory, absolute))
        setenv(OUTPUT_VARIABLE, absolute, true);
}

bool spur_standalone_join(struct session *session, const char *directory)
{
    *session = (struct session){0};
    struct recorder_options options = {
        .directory = directory, .settings = spur_settings_default(), .say = spur_report};
    spur_identity_set_command(&options.settings.identity, program_invocation_name, getpid());
    spur_rules_add(&options.rules, true, "*", LOWEST_LEVEL);
    /* Too large for the stack of every thread that might load the first module. */
    static struct watch watch;
    bool is_sent = spur_address_is_url(directory);
    options.settings.groups[0].geometry = spur_settings_geometry(
        DEFAULT_BUFFER_BYTES, link_packet_bytes(spur_address_kind(directory)), MODE_DISCARD);
    spur_settings_add_reserve(&options.settings);
    for (int attempt = 1; is_sent || !join_through_note(session, directory); attempt++) {
        if (spur_recorder_open(&watch.recorder, &options)) {
            if (!found_session(&watch, session))
                return false;
            break;
        }
        if (errno != EWOULDBLOCK || attempt == JOIN_ATTEMPTS) {
            spur_report("%s; not recording", watch.recorder.transcript.fault);
            return false;
        }
        usleep(JOIN_PAUSE_US);
    }
    /* A link has no directory in which children could find the session. */
    if (is_sent)
        setenv(SESSION_VARIABLE, session->path, true);
    else
        make_variable_absolute(directory);
    return true;
}

static void await_recorder(const struct session_header *header, int fd)
{
    char place[sizeof "serial://"] = "";
    memcpy(place, header->directory, sizeof place - 1);
    if (!spur_address_is_url(place))
        spur_lock_await(fd, SESSION_LOCK_RECORDER, F_RDLCK);
    for (int i = 0; i < SEND_CHECKS && spur_lock_holder(fd, SESSION_LOCK_RECORDER) == F_WRLCK; i++)
        usleep(SEND_PAUSE_US);
}

/* A daemon is left to the recorder. Any other child has a moment to join again. */
static bool is_last(const struct session_header *header, int fd)
{
    for (int i = 0; spur_lock_holder(fd, SESSION_LOCK_MEMBERS) != F_RDLCK; i++) {
        if (spur_forks_find(header, true))
            return false;
        if (i == EXEC_CHECKS || !spur_forks_find(header, false))
            return true;
        usleep(EXEC_PAUSE_US);
    }
    return false;
}

void spur_standalone_leave(struct session *session)
{
    struct session_header *header = session->header;
    if (getpid() == header->founder_id)
        header->founder_gone = true;
    int fd = spur_open(AT_FDCWD, session->path, O_RDWR, 0);
    if (fd < 0)
        return;
    spur_session_leave(session);
    if (header->founder_gone && is_last(header, fd)) {
        header->stop_wanted = true;
        spur_session_ring_doorbell(session);
        await_recorder(header, fd);
    }
    spur_close(fd);
}
