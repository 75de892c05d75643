#include "viewer/errand.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"

enum {
    PAUSE_MS = 100,
    MOST_OUTPUT_BYTES = 256 << 20,
};

void errand_add(struct errand *errand, const char *format, ...)
{
    char *text;
    va_list values;
    va_start(values, format);
    int size = vasprintf(&text, format, values);
    va_end(values);
    const char *kept = size < 0 ? NULL : arena_string(&errand->arena, text, (size_t)size);
    errand->failed |= !kept || !VECTOR_PUSH(&errand->words, kept);
    if (size >= 0)
        free(text);
}

void errand_add_all(struct errand *errand, const struct directory *words)
{
    for (size_t i = 0; i < words->count; i++)
        errand_add(errand, "%s", words->items[i]);
}

bool errand_begin(struct errand *errand, const char *command)
{
    struct request *request = errand->request;
    struct scene_query query;
    errand_add(errand, "spur");
    errand_add(errand, "%s", command);
    const struct scene_options *options = request->scene->options;
    errand_add_all(errand, &options->words);
    if (options->request->metadata_path)
        errand_add(errand, "--metadata=%s", options->request->metadata_path);
    bool is_sound = scene_check(request->scene,
                                (struct scene_question){ALL_TIME, .where = request_filter(request)},
                                &query, &request->error);
    if (is_sound && query.query.where)
        errand_add(errand, "--where=%s", query.query.where->text);
    if (is_sound && query.names_spans)
        errand_add(errand, "--spans");
    scene_query_free(&query);
    return is_sound;
}

void errand_add_time(struct errand *errand, const char *option, int64_t time_ns)
{
    uint64_t size_ns = time_ns < 0 ? -(uint64_t)time_ns : (uint64_t)time_ns;
    errand_add(errand, "--%s=%s%" PRIu64 ".%09" PRIu64, option, time_ns < 0 ? "-" : "",
               size_ns / NS_PER_S, size_ns % NS_PER_S);
}

bool errand_add_range(struct errand *errand)
{
    struct time_range range = ALL_TIME;
    if (!request_range(errand->request, &range))
        return false;
    range = ranges_intersect(range, errand->request->scene->bounds.range);
    if (range.begin_ns != INT64_MIN)
        errand_add_time(errand, "begin", range.begin_ns);
    if (range.end_ns != INT64_MAX)
        errand_add_time(errand, "end", MAX(range.end_ns, INT64_MIN + 1));
    return true;
}

void errand_add_inputs(struct errand *errand)
{
    errand_add(errand, "--");
    errand_add_all(errand, &errand->request->scene->options->paths);
}

/* Returns 0, or the number of the error. */
static int spawn(const struct errand *errand, int output_fd, int messages_fd, pid_t *child)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    /* The server's threads block all signals. */
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    /* The input "-" is a file there by now. A terminal or a pipe could keep the command waiting. */
    struct stat input;
    int number =
        fstat(STDIN_FILENO, &input) == 0 && S_ISREG(input.st_mode)
            ? 0
            : posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    number = number ? number : posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
    number =
        number ? number : posix_spawn_file_actions_adddup2(&actions, messages_fd, STDERR_FILENO);
    number = number ? number
                    : posix_spawn(child, "/proc/self/exe", &actions, &attributes,
                                  (char **)errand->words.items, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return number;
}

/* Reads both pipes to their ends. False if the request is given up, or they hold too much. */
static bool collect(struct errand *errand, int output_fd, int messages_fd)
{
    struct pollfd pipes[] = {{output_fd, POLLIN, 0}, {messages_fd, POLLIN, 0}};
    struct buffer *buffers[] = {&errand->output, &errand->messages};
    char chunk[64 << 10];
    while (pipes[0].fd >= 0 || pipes[1].fd >= 0) {
        if (errand->request->watch.is_stopped ||
            errand->output.size + errand->messages.size > MOST_OUTPUT_BYTES)
            return false;
        if (poll(pipes, COUNT_OF(pipes), PAUSE_MS) == 0 && errand->on_wait)
            errand->on_wait(errand);
        for (size_t i = 0; i < COUNT_OF(pipes); i++) {
            ssize_t size = pipes[i].revents ? read(pipes[i].fd, chunk, sizeof chunk) : 0;
            buffer_append(buffers[i], chunk, (size_t)MAX(size, 0));
            pipes[i].fd = pipes[i].revents && size <= 0 ? -1 : pipes[i].fd;
        }
    }
    return true;
}

bool errand_run(struct errand *errand)
{
    struct spur_error *error = &errand->request->error;
    if (errand->failed || !VECTOR_PUSH(&errand->words, NULL))
        return fail_memory(error);
    int output[2] = {-1, -1}, messages[2] = {-1, -1}, status = 0;
    pid_t child = 0;
    int number = pipe2(output, O_CLOEXEC) < 0 || pipe2(messages, O_CLOEXEC) < 0
                     ? errno
                     : spawn(errand, output[1], messages[1], &child);
    close(output[1]);
    close(messages[1]);
    bool is_collected = !number && collect(errand, output[0], messages[0]);
    close(output[0]);
    close(messages[0]);
    if (!number && !is_collected)
        kill(child, SIGKILL);
    if (!number)
        waitpid(child, &status, 0);
    const char *command = errand->words.items[1];
    if ((errno = number))
        return fail_errno(error, "cannot run spur %s", command);
    if (!is_collected)
        return fail(error, SPUR_EIO, "the answer of spur %s is too large to show; select less",
                    command);
    if (WIFSIGNALED(status))
        return fail(error, SPUR_EIO, "spur %s was ended by signal %d", command, WTERMSIG(status));
    return (!errand->output.failed && !errand->messages.failed) || fail_memory(error);
}

/* Gives the line that starts at *at, without the command's name, and moves on. False at the end. */
static bool next_message(const struct buffer *messages, size_t *at, const char **line, size_t *size)
{
    static const char name[] = "spur: ";
    if (*at >= messages->size)
        return false;
    *line = messages->data + *at;
    const char *end = memchr(*line, '\n', messages->size - *at);
    *size = end ? (size_t)(end - *line) : messages->size - *at;
    *at += *size + 1;
    size_t name_size =
        *size >= strlen(name) && memcmp(*line, name, strlen(name)) == 0 ? strlen(name) : 0;
    *line += name_size;
    *size -= name_size;
    return true;
}

bool errand_fail(struct errand *errand)
{
    const char *line = "";
    size_t at = 0, size = 0;
    while (next_message(&errand->messages, &at, &line, &size))
        continue;
    return fail(&errand->request->error, SPUR_EIO, "%.*s", (int)size, line);
}

void errand_put_messages(struct errand *errand)
{
    struct buffer *out = &errand->request->json;
    const char *line;
    json_open_array(out, "messages");
    for (size_t at = 0, size; next_message(&errand->messages, &at, &line, &size);)
        json_add_text(out, NULL, line, size);
    json_close_array(out);
}

void errand_free(struct errand *errand)
{
    VECTOR_FREE(&errand->words);
    buffer_free(&errand->output);
    buffer_free(&errand->messages);
    arena_free(&errand->arena);
}
