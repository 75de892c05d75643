/*
 * The recorder is the command, and not a fork of the caller: it then has the expression compiler,
 * holds none of the caller's memory or sessions, and outlives its crash.
 */
#include "tracer/linux/starter.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tracer/linux/session.h"

#define LINE_PREFIX "spur: "

/* A line of the command's, without its prefix. False if no more comes within the time. */
static bool read_line(int fd, int patience_ms, char line[SESSION_LINE_BYTES])
{
    size_t size = 0;
    for (char next;;) {
        int ready = poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, patience_ms);
        if (ready < 0 && errno == EINTR)
            continue;
        if (ready <= 0 || read(fd, &next, 1) != 1)
            return false;
        if (next == '\n')
            break;
        if (size < SESSION_LINE_BYTES - 1)
            line[size++] = next;
    }
    line[size] = '\0';
    if (strncmp(line, LINE_PREFIX, strlen(LINE_PREFIX)) == 0)
        memmove(line, line + strlen(LINE_PREFIX), size + 1 - strlen(LINE_PREFIX));
    return true;
}

static void add_line(char *message, size_t message_bytes, const char *line)
{
    size_t used = strlen(message);
    if (used + strlen("; ") + strlen(line) >= message_bytes)
        used = 0;
    snprintf(message + used, message_bytes - used, "%s%s", used ? "; " : "", line);
}

void spur_starter_collect(int fd, char *message, size_t message_bytes)
{
    message[0] = '\0';
    for (char line[SESSION_LINE_BYTES]; read_line(fd, 0, line);)
        add_line(message, message_bytes, line);
}

/* The caller may have threads, so this makes only system calls. Returns on failure. */
static void become_recorder(const char *const *words, int report_fd)
{
    int null_fd = spur_open(AT_FDCWD, "/dev/null", O_RDWR, 0);
    if (dup2(report_fd, STDERR_FILENO) < 0 || dup2(null_fd, STDIN_FILENO) < 0 ||
        dup2(null_fd, STDOUT_FILENO) < 0)
        return;
    spur_close_between(STDERR_FILENO + 1, INT_MAX);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execvp(words[0], (char *const *)words);
}

/* Forks twice, so that the caller's wait() never meets the recorder, nor its Ctrl-C. */
static bool spawn(const char *const *words, int report_fd)
{
    char failure[SESSION_LINE_BYTES];
    snprintf(failure, sizeof failure, "cannot run %.900s; is it installed?\n", words[0]);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t child = fork();
    if (child == 0) {
        setsid();
        if (fork() != 0)
            _exit(EXIT_SUCCESS);
        become_recorder(words, report_fd);
        _exit(write(STDERR_FILENO, failure, strlen(failure)) < 0);
    }
    if (child > 0)
        waitpid(child, NULL, 0);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return child > 0;
}

/* Returns the pipe, or -1 with errno. */
static int launch(const struct spur_session_options *options)
{
    char id[sizeof "-2147483648"];
    snprintf(id, sizeof id, "%d", options->pid ? options->pid : getpid());
    const char *program = options->program ? options->program : "spur";
    const char *first[] = {program, "record", "--pid", id, "-o", options->directory};
    size_t first_count = sizeof first / sizeof *first;
    size_t more_count = 0;
    while (options->arguments && options->arguments[more_count])
        more_count++;
    const char **words = calloc(first_count + more_count + 1, sizeof *words);
    int ends[2];
    /* A report that nobody reads must not hold the recorder up. */
    if (!words || pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0) {
        free(words);
        return -1;
    }
    for (size_t i = 0; i < first_count + more_count; i++)
        words[i] = i < first_count ? first[i] : options->arguments[i - first_count];
    int fd = spur_avoid_standard_streams(ends[0]);
    int report_fd = spur_avoid_standard_streams(ends[1]);
    if (fd >= 0 && (report_fd < 0 || !spawn(words, report_fd))) {
        spur_close(fd);
        fd = -1;
    }
    spur_close(report_fd);
    free(words);
    return fd;
}

static int refuse(int cause, char *message, size_t message_bytes, const char *reason)
{
    if (!message[0])
        add_line(message, message_bytes, reason);
    errno = cause;
    return -1;
}

/* A caller with a later header may have more members, which must then be zero. */
static bool is_understood(const struct spur_session_options *options)
{
    for (size_t at = offsetof(struct spur_session_options, reserved); at < options->size; at++)
        if (((const char *)options)[at])
            return false;
    return options->size >= sizeof *options;
}

int spur_starter_run(const struct spur_session_options *options, char *message,
                     size_t message_bytes)
{
    message[0] = '\0';
    if (!options || !is_understood(options) || !options->directory)
        return refuse(EINVAL, message, message_bytes,
                      "the options need their size and a directory, and no unknown member");
    if (getauxval(AT_SECURE))
        return refuse(EPERM, message, message_bytes,
                      "a set-user-ID program cannot start a recording");
    int fd = launch(options);
    if (fd < 0)
        return refuse(errno, message, message_bytes, strerror(errno));
    for (char line[SESSION_LINE_BYTES]; read_line(fd, -1, line);) {
        if (strncmp(line, STARTER_READY, strlen(STARTER_READY)) == 0)
            return fd;
        add_line(message, message_bytes, line);
    }
    spur_close(fd);
    return refuse(EIO, message, message_bytes, "the recorder ended before it had attached");
}
