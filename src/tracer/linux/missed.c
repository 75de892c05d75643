#include "tracer/linux/missed.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "tracer/linux/session.h"

/* From its highest bit, a token has a mark that no real limit has, a random part and the device. */
#define TOKEN_MARK UINT64_C(0x53)
#define LIMIT_TITLE "Max file locks"
enum {
    TOKEN_MARK_SHIFT = 56,
    TOKEN_DEVICE_MASK = (1 << 24) - 1,
    MOST_ANCESTORS = 256,
    SIGNAL_CAUSE_SHIFT = 16,
    MOST_TRIES = 500,
    TRY_PAUSE_US = 1000,
};

static uint64_t find_device(void)
{
    struct stat status;
    return stat(SESSION_FOLDER, &status) == 0 ? status.st_dev & TOKEN_DEVICE_MASK : 0;
}

static int open_socket(uint64_t token, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "spur-%llx",
             (unsigned long long)token);
    /* ThreadSanitizer must not see it open, since it does not see spur_close(). */
    return spur_avoid_standard_streams(
        (int)syscall(SYS_socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

int spur_missed_listen(void)
{
    uint64_t token;
    struct rlimit limit;
    if (getrandom(&token, sizeof token, 0) != sizeof token || getrlimit(RLIMIT_LOCKS, &limit) != 0)
        return -1;
    limit.rlim_cur = TOKEN_MARK << TOKEN_MARK_SHIFT |
                     (token >> (64 - TOKEN_MARK_SHIFT) & ~(uint64_t)TOKEN_DEVICE_MASK) |
                     find_device();
    struct sockaddr_un address;
    int fd = open_socket(limit.rlim_cur, &address);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){true}, sizeof(int)) == 0 &&
        bind(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
        setrlimit(RLIMIT_LOCKS, &limit) == 0)
        return fd;
    spur_close(fd);
    return -1;
}

static bool is_token(uint64_t limit)
{
    return limit >> TOKEN_MARK_SHIFT == TOKEN_MARK;
}

/* These two take an ID as /proc has it, and return 0 if they cannot tell. */

static uint64_t token_of(pid_t id)
{
    char text[2048];
    snprintf(text, sizeof text, "/proc/%d/limits", id);
    const char *line = spur_read_text(text, text, sizeof text) ? strstr(text, LIMIT_TITLE) : NULL;
    uint64_t limit = line ? strtoull(line + strlen(LIMIT_TITLE), NULL, 10) : 0;
    return is_token(limit) ? limit : 0;
}

static pid_t parent_of(pid_t id)
{
    char text[256];
    snprintf(text, sizeof text, "/proc/%d/stat", id);
    /* It reads "ID (NAME) STATE PARENT ...", and the name may have brackets of its own. */
    const char *end = spur_read_text(text, text, sizeof text) ? strrchr(text, ')') : NULL;
    return end && strlen(end) > strlen(") Z ") ? (pid_t)strtol(end + strlen(") Z "), NULL, 10) : 0;
}

/* It differs from getpid() if /proc is that of an outer PID namespace. */
static pid_t id_in_proc(void)
{
    char text[32];
    return spur_read_text("/proc/self/stat", text, sizeof text) ? (pid_t)strtol(text, NULL, 10) : 0;
}

/* Ours, or else the nearest ancestor's: the recorder adopts orphans, so it stays one. Or 0. */
static uint64_t find_token(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_LOCKS, &limit) == 0 && is_token(limit.rlim_cur))
        return limit.rlim_cur;
    uint64_t token = 0;
    pid_t id = id_in_proc();
    for (int i = 0; i < MOST_ANCESTORS && !token && (id = parent_of(id)); i++)
        token = token_of(id);
    return token;
}

/* It is the oldest ancestor that has the token, if it runs at all. */
static void signal_recorder(uint64_t token, const struct missed_program *program)
{
    pid_t id = id_in_proc(), oldest = 0;
    if (id != getpid())
        return;
    for (int i = 0; i < MOST_ANCESTORS && (id = parent_of(id)); i++)
        oldest = token_of(id) == token ? id : oldest;
    union sigval value = {.sival_int = (int)program->cause << SIGNAL_CAUSE_SHIFT | program->error};
    if (oldest)
        sigqueue(oldest, MISSED_SIGNAL, value);
}

pid_t spur_missed_take_signal(struct missed_program *program)
{
    sigset_t set;
    siginfo_t info;
    sigemptyset(&set);
    sigaddset(&set, MISSED_SIGNAL);
    if (sigtimedwait(&set, &info, &(struct timespec){0}) < 0 || info.si_code != SI_QUEUE)
        return 0;
    *program = (struct missed_program){(uint32_t)info.si_value.sival_int >> SIGNAL_CAUSE_SHIFT,
                                       info.si_value.sival_int & ((1 << SIGNAL_CAUSE_SHIFT) - 1),
                                       "a program", false};
    return info.si_pid;
}

static bool send_word(uint64_t token, const struct missed_program *program)
{
    struct sockaddr_un address;
    int fd = open_socket(token, &address);
    bool is_heard = false;
    /* The queue may hold only ten words, and those may all be withdrawn. */
    for (int tries = 0; fd >= 0 && tries < MOST_TRIES; tries++) {
        is_heard = sendto(fd, program, sizeof *program, 0, (struct sockaddr *)&address,
                          sizeof address) > 0;
        if (is_heard || errno != EAGAIN)
            break;
        usleep(TRY_PAUSE_US);
    }
    spur_close(fd);
    /* A container often has a network of its own too, and with it its own abstract sockets. */
    if (!is_heard && !program->is_withdrawn)
        signal_recorder(token, program);
    return is_heard;
}

void spur_missed_tell_unhooked(const char *name, enum missed_cause cause, bool is_withdrawn)
{
    struct missed_program program = {.cause = cause, .is_withdrawn = is_withdrawn};
    uint64_t token = find_token();
    snprintf(program.name, sizeof program.name, "%s", name);
    if (token)
        send_word(token, &program);
}

bool spur_missed_tell(int error, struct missed_program *program)
{
    memset(program, 0, sizeof *program);
    program->error = error;
    snprintf(program->name, sizeof program->name, "%s", program_invocation_short_name);
    /* A program may well be started after the recording that it inherited has ended. */
    bool may_be_over = !error || error == ENOENT || error == ESRCH;
    uint64_t token = error == ESRCH ? 0 : find_token();
    if (!token)
        return !may_be_over;

    if (may_be_over && find_device() != (token & TOKEN_DEVICE_MASK))
        program->cause = MISSED_FOR_CONTAINER;
    else if (!error)
        program->cause = getauxval(AT_SECURE) ? MISSED_FOR_SET_ID : MISSED_FOR_ENVIRONMENT;
    return !send_word(token, program) && (!may_be_over || program->cause == MISSED_FOR_CONTAINER);
}

const char *spur_missed_explain(const struct missed_program *program)
{
    switch (program->cause) {
    case MISSED_FOR_ENVIRONMENT:
        return "it was started without " SESSION_VARIABLE " in its environment; pass that on";
    case MISSED_FOR_PRELOAD:
        return "it was started without Spur's libraries in LD_PRELOAD; pass that variable on";
    case MISSED_FOR_STATIC_LINKING:
        return "it is linked statically, and so runs without Spur's libraries; link it dynamically";
    case MISSED_FOR_MACHINE:
        return "it is for another machine or word size, and so runs without Spur's libraries; "
               "build it for this one";
    case MISSED_FOR_VFORK:
        return "it is a child of vfork(), and what that does before its exec cannot be recorded";
    case MISSED_FOR_ALLOCATOR:
        return "its allocator or sanitizer serves operator new or strdup() without malloc(), so "
               "those blocks are missing";
    case MISSED_FOR_DEFINITION:
        return "its own allocator, locks, hooks or sanitizer, or a library before Spur's in "
               "LD_PRELOAD, takes the calls first; load that after Spur's libraries";
    case MISSED_FOR_SET_ID:
        return "it is set-user-ID or has capabilities, and so ignores its environment";
    case MISSED_FOR_CONTAINER:
        return "it does not see the recorder's " SESSION_FOLDER "; run spur inside its container";
    }
    switch (program->error) {
    case ENOENT:
        return "the buffers' file in " SESSION_FOLDER " had been deleted";
    case EACCES:
        return "it runs as another user, who may not open the buffers; run spur as that user";
    case EPROTO:
        return "its tracer and spur differ in version or word size; link it again";
    case EUSERS:
        return "it is in too many sessions";
    default:
        return strerror(program->error);
    }
}
