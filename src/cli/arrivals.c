#include "cli/arrivals.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/directory.h"
#include "base/drafts.h"
#include "base/file.h"
#include "base/threads.h"
#include "cli/arguments.h"
#include "cli/dying.h"
#include "formats/ctf/metadata/elf_file.h"
#include "transport/frames.h"
#include "transport/receiver.h"
#include "transport/relay.h"

struct arrival {
    const char *name;
    struct receiver *receiver; /* or */
    struct relay *relay;       /* or */
    int pipe_fd, file_fd;
    pthread_t thread;
    bool has_thread;
    struct arrival *next;
};

static struct {
    struct arena arena;
    char *directory;
    struct arrival *_Atomic first;
    int stop_fd;
    atomic_int running_count;
    atomic_int signal;
    atomic_bool has_failed;
} all = {.stop_fd = -1};

static bool is_standard_input(const char *path)
{
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdin") == 0;
}

static bool is_pipe(const char *path)
{
    struct stat status;
    return is_standard_input(path) ? fstat(STDIN_FILENO, &status) == 0 &&
                                         !S_ISREG(status.st_mode) && !isatty(STDIN_FILENO)
                                   : stat(path, &status) == 0 && S_ISFIFO(status.st_mode);
}

static bool is_link(const char *path)
{
    struct stat status;
    return receiver_takes_url(path) ||
           (!is_standard_input(path) && stat(path, &status) == 0 && S_ISCHR(status.st_mode));
}

/* Gives 0 for all but a regular file, since to read any other would use it up. */
static size_t read_start(const char *path, uint8_t *bytes, size_t size)
{
    struct stat status;
    path = is_standard_input(path) ? "/dev/stdin" : path;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return 0;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    ssize_t got = file_read_at(fd, bytes, size, 0);
    close(fd);
    return (size_t)MAX(got, 0);
}

/* A pipe cannot be looked into, but the receiver takes all that firmware sends. */
static bool is_from_firmware(const char *path, const struct input_request *request, bool follows)
{
    uint8_t bytes[64 << 10];
    if (!request->metadata_path ||
        !elf_file_recognise(bytes, read_start(request->metadata_path, bytes, sizeof bytes)))
        return false;
    size_t size = follows ? 0 : read_start(path, bytes, sizeof bytes);
    return (is_pipe(path) && request->path_count == 1) || frame_find(bytes, size) < size;
}

static bool is_for_receiver(const char *path, const struct input_request *request, bool follows)
{
    return is_link(path) || is_from_firmware(path, request, follows);
}

bool arrivals_take(const char *path, const struct input_request *request, bool follows)
{
    return relay_takes_url(path) || is_for_receiver(path, request, follows) ||
           (follows && is_pipe(path));
}

static void tell(void *context, enum receiver_news news, const char *line)
{
    (void)context;
    if (news == RECEIVER_ERROR || news == RECEIVER_WARNING)
        complain("%s%s", news == RECEIVER_ERROR ? "" : "warning: ", line);
    if (news == RECEIVER_ERROR)
        all.has_failed = true;
}

static bool copy_pipe(const struct arrival *arrival, struct spur_error *error)
{
    struct pollfd awaited[] = {{.fd = arrival->pipe_fd, .events = POLLIN},
                               {.fd = all.stop_fd, .events = POLLIN}};
    char chunk[64 << 10];
    while (poll(awaited, COUNT_OF(awaited), -1) < 0 || !awaited[1].revents) {
        ssize_t got = read(arrival->pipe_fd, chunk, sizeof chunk);
        if (got == 0)
            break;
        if (got < 0 ? errno != EAGAIN && errno != EINTR
                    : !file_write_all(arrival->file_fd, chunk, (size_t)got))
            return fail_errno(error, "%s", got < 0 ? arrival->name : all.directory);
    }
    return true;
}

static void *run(void *argument)
{
    struct arrival *arrival = argument;
    struct spur_error error;
    if (arrival->receiver)
        receiver_run(arrival->receiver);
    else if (!(arrival->relay ? relay_run(arrival->relay, &error) : copy_pipe(arrival, &error)))
        tell(NULL, RECEIVER_ERROR, error.message);
    all.running_count--;
    return NULL;
}

static void stop_all(int number)
{
    int saved_errno = errno;
    if (number && all.signal)
        dying_of(number);
    all.signal = number ? number : all.signal;
    eventfd_write(all.stop_fd, 1);
    for (struct arrival *arrival = all.first; arrival; arrival = arrival->next)
        if (arrival->receiver)
            receiver_stop(arrival->receiver);
        else if (arrival->relay)
            relay_stop(arrival->relay);
    errno = saved_errno;
}

static bool prepare(struct spur_error *error)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    char *directory = path_join(&all.arena, file_temporary_directory(), "spur-XXXXXX");
    if (!directory)
        return fail_memory(error);
    if ((all.stop_fd = eventfd(0, EFD_CLOEXEC)) < 0 || !mkdtemp(directory))
        return fail_errno(error, "%s: cannot keep the input there; set TMPDIR",
                          file_temporary_directory());
    drafts_add(all.directory = directory);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction action = {.sa_handler = stop_all}, before;
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    }
    signal(SIGPIPE, SIG_IGN);
    return true;
}

static bool open_arrival(struct arrival *arrival, const char *place,
                         const struct input_request *request, bool follows,
                         struct spur_error *error)
{
    const char *name = arrival->name;
    if (relay_takes_url(name))
        return (mkdir(place, 0700) == 0 || fail_errno(error, "%s", place)) &&
               (arrival->relay = relay_open(name, place, error));
    if (!is_for_receiver(name, request, follows)) {
        arrival->pipe_fd = is_standard_input(name) ? dup(STDIN_FILENO)
                                                   : open(name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        arrival->file_fd =
            arrival->pipe_fd < 0 ? -1 : open(place, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
        return arrival->file_fd >= 0 || fail_errno(error, "%s", name);
    }
    struct receiver_options options = {.source = name,
                                       .directory = place,
                                       .metadata_path = request->metadata_path,
                                       .key_path = request->key_path,
                                       .ends_with_first_sender = !follows && is_link(name),
                                       .tell = tell};
    if (!(arrival->receiver = receiver_open(&options, error)))
        return false;
    if (is_link(name))
        complain("waiting for events on %s", receiver_source(arrival->receiver));
    return true;
}

bool arrivals_start(const char **paths, struct input_request *request, bool follows,
                    struct spur_error *error)
{
    size_t received_count = 0;
    for (size_t i = 0; i < request->path_count; i++) {
        if (!arrivals_take(paths[i], request, follows))
            continue;
        if (!all.directory && !prepare(error))
            return false;
        struct arrival *arrival = ARENA_NEW(&all.arena, struct arrival);
        const char *place = arena_printf(&all.arena, "%s/input-%zu", all.directory, i + 1);
        if (!arrival || !place)
            return fail_memory(error);
        *arrival =
            (struct arrival){.name = paths[i], .pipe_fd = -1, .file_fd = -1, .next = all.first};
        bool is_open = open_arrival(arrival, place, request, follows, error);
        all.first = arrival;
        all.running_count++;
        if (!is_open || !(arrival->has_thread = thread_start(&arrival->thread, run, arrival)))
            return is_open && fail_memory(error);
        received_count += arrival->receiver != NULL;
        paths[i] = place;
    }
    if (all.signal)
        stop_all(0);
    if (received_count && received_count < request->path_count && request->metadata_path)
        return fail(error, SPUR_EUSAGE,
                    "--metadata cannot describe both what is received and what is stored; receive "
                    "it with spur collect");
    /* A receiver stores the metadata with each trace. */
    request->metadata_path = received_count ? NULL : request->metadata_path;
    return true;
}

bool arrivals_are_used(void)
{
    return all.directory != NULL;
}

bool arrivals_are_running(void)
{
    return all.running_count > 0;
}

int arrivals_signal(void)
{
    return all.signal;
}

bool arrivals_finish(void)
{
    if (all.directory)
        stop_all(0);
    for (struct arrival *arrival = atomic_exchange(&all.first, NULL); arrival;
         arrival = arrival->next) {
        if (arrival->has_thread)
            pthread_join(arrival->thread, NULL);
        receiver_close(arrival->receiver);
        relay_close(arrival->relay);
        if (arrival->pipe_fd >= 0)
            close(arrival->pipe_fd);
        if (arrival->file_fd >= 0)
            close(arrival->file_fd);
    }
    if (all.directory) {
        directory_remove(all.directory);
        drafts_drop(all.directory);
    }
    all.directory = NULL;
    arena_free(&all.arena);
    return !all.has_failed;
}
