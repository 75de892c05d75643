/* The controller's side of the requests in session.h. */
#include "spur/control.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "tracer/linux/address.h"
#include "tracer/linux/session.h"
#include "tracer/linux/starter.h"

enum {
    RECORDER_CHECK_NS = 200 * 1000 * 1000
};

struct spur_session {
    struct session session;
    int fd;
    int report_fd; /* of a recorder that this handle started, or -1 */
    char directory[PATH_MAX];
    char message[PATH_MAX + REQUEST_TEXT_BYTES];
    struct spur_session_status status;
    struct spur_buffer_status buffers[SESSION_MOST_RINGS];
    const struct spur_buffer_status *listed[SESSION_MOST_RINGS];
};

/* Finding sessions */

static struct spur_session *open_path(const char *path)
{
    struct spur_session *handle = calloc(1, sizeof *handle);
    if (handle && (handle->fd = spur_session_map(&handle->session, path)) >= 0) {
        memcpy(handle->directory, handle->session.header->directory, sizeof handle->directory - 1);
        handle->report_fd = -1;
        return handle;
    }
    free(handle);
    return NULL;
}

void spur_session_close(struct spur_session *session)
{
    if (!session)
        return;
    spur_session_unmap(&session->session, session->fd);
    spur_close(session->report_fd);
    free(session);
}

static bool is_running(const struct spur_session *handle)
{
    return spur_lock_holder(handle->fd, SESSION_LOCK_RECORDER) == F_WRLCK;
}

int spur_session_each(void (*visit)(struct spur_session *session, void *context), void *context)
{
    DIR *folder = opendir(SESSION_FOLDER);
    if (!folder)
        return -1;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char path[SESSION_PATH_BYTES];
        bool may_be_ours =
            snprintf(path, sizeof path, SESSION_FOLDER "/%s", entry->d_name) < (int)sizeof path &&
            session_is_path(path);
        struct spur_session *handle = may_be_ours ? open_path(path) : NULL;
        if (handle)
            visit(handle, context);
        spur_session_close(handle);
    }
    closedir(folder);
    return 0;
}

struct search {
    const char *name;
    char directory[PATH_MAX]; /* if the name is that of one */
    int counts[2];            /* of abandoned matches, and of running ones */
    char paths[2][SESSION_PATH_BYTES];
};

static void consider(struct spur_session *handle, void *context)
{
    struct search *search = context;
    const char *id = handle->session.settings.identity.uuid_text;
    bool runs = is_running(handle);
    bool matches = !search->name ? runs
                   : search->directory[0]
                       ? strcmp(search->directory, handle->directory) == 0
                       : *search->name && strncmp(id, search->name, strlen(search->name)) == 0;
    if (matches) {
        search->counts[runs]++;
        memcpy(search->paths[runs], handle->session.path, SESSION_PATH_BYTES);
    }
}

struct spur_session *spur_session_open(const char *name)
{
    struct search search = {.name = name};
    if (name && spur_address_is_url(name))
        snprintf(search.directory, sizeof search.directory, "%s", name);
    else if (name && !realpath(name, search.directory))
        search.directory[0] = '\0';
    if (spur_session_each(consider, &search) != 0)
        return NULL;
    /* A directory may have been recorded into before, by a recorder that was killed. */
    bool runs = search.counts[true] > 0;
    errno = search.counts[runs] ? ENOTUNIQ : ENOENT;
    return search.counts[runs] == 1 ? open_path(search.paths[runs]) : NULL;
}

struct spur_session *spur_session_start(const struct spur_session_options *options, char *message,
                                        size_t message_bytes)
{
    char said[SESSION_LINE_BYTES];
    int report_fd = spur_starter_run(options, said, sizeof said);
    struct spur_session *handle = report_fd < 0 ? NULL : spur_session_open(options->directory);
    int cause = errno;
    if (handle) {
        handle->report_fd = report_fd;
    } else if (report_fd >= 0) {
        snprintf(said, sizeof said, "the recording began, but %s",
                 cause == ENOENT ? "has ended already" : "cannot be opened");
        spur_close(report_fd);
    }
    snprintf(message, message_bytes, "%s", said);
    errno = cause;
    return handle;
}

/* Status */

static bool survey_ring(const struct spur_session *handle, uint32_t index, uint32_t group_index,
                        char *packets, struct spur_buffer_status *buffer)
{
    const struct group *group = &handle->session.settings.groups[group_index];
    struct ring *ring = spur_session_map_ring(&handle->session, handle->fd, index, group_index);
    if (!ring)
        return false;
    /* First, so that no more seem to have been read than written. */
    uint64_t undelivered = ring->undelivered;
    *buffer = (struct spur_buffer_status){
        .stream = index,
        .pid = ring->owner.process_id,
        .cpu = ring->owner.cpu,
        .group = group->patterns,
        .mode = spur_mode_names[group->mode],
        .size_bytes = (uint64_t)group->geometry.slot_bytes * group->geometry.slot_count,
        .read = ring->delivered + undelivered,
        .lost = ring->lost + undelivered,
    };
    uint32_t count = spur_ring_copy(ring, group->geometry, packets, RING_PACKET_HEADER_BYTES);
    const struct ring_packet *newest = (const struct ring_packet *)packets;
    if (count)
        buffer->written = newest->start.events_before + cursor_events(newest->end.cursor);
    if (count && group->mode == MODE_FLIGHT)
        buffer->overwritten = newest[count - 1].start.events_before;
    munmap(ring, session_ring_bytes(&handle->session, group_index));
    return true;
}

const struct spur_session_status *spur_session_status(struct spur_session *session)
{
    _Static_assert(sizeof(struct ring_packet) == RING_PACKET_HEADER_BYTES,
                   "their copies are an array");
    const struct trace_identity *identity = &session->session.settings.identity;
    const struct session_header *header = session->session.header;
    struct spur_session_status *status = &session->status;
    *status = (struct spur_session_status){
        .id = identity->uuid_text,
        .directory = session->directory,
        .command = identity->command,
        .command_pid = header->settings.identity.command_id,
        .recorder_pid = is_running(session) ? header->recorder_id : 0,
        .lost_without_buffer = header->lost_without_ring,
        .buffers = session->listed,
    };
    char *packets = malloc((size_t)MOST_SLOTS * RING_PACKET_HEADER_BYTES);
    bool is_whole = packets;
    for (uint32_t index = 0; is_whole && index < session->session.settings.most_rings; index++) {
        uint32_t group = session_group_of(&session->session, index);
        if (group == MOST_GROUPS)
            continue;
        is_whole = survey_ring(session, index, group, packets, &session->buffers[index]);
        session->listed[status->buffer_count++] = &session->buffers[index];
    }
    free(packets);
    return is_whole ? status : NULL;
}

/* Requests */

static int refuse(struct spur_session *handle, int cause, const char *message)
{
    snprintf(handle->message, sizeof handle->message, "%s", message);
    errno = cause;
    return -1;
}

static int refuse_for_absence(struct spur_session *handle)
{
    return refuse(handle, ESRCH,
                  handle->session.header->ended
                      ? "the recording has ended"
                      : "its recorder was killed; spur recover saves what it left");
}

static bool await_answer(const struct spur_session *handle)
{
    struct session_header *header = handle->session.header;
    for (uint32_t answered; (answered = header->answered) != header->asked;) {
        if (!is_running(handle))
            return header->answered == header->asked;
        spur_session_ring_doorbell(&handle->session);
        spur_futex_wait(&header->answered, answered,
                        &(struct timespec){.tv_nsec = RECORDER_CHECK_NS});
    }
    return true;
}

static int ask(struct spur_session *handle, enum request_kind kind, const char *text, int level)
{
    struct session_header *header = handle->session.header;
    if (level < 0 || level > LOWEST_LEVEL)
        return refuse(handle, EINVAL, "a level is a number from 0 to 7");
    if (strlen(text) >= REQUEST_TEXT_BYTES)
        return refuse(handle, ENAMETOOLONG, "the pattern or expression is too long");
    if (!spur_lock_await(handle->fd, SESSION_LOCK_CONTROL, F_WRLCK))
        return refuse(handle, errno, strerror(errno));
    struct session_request request = {.kind = kind, .level = level};
    memcpy(request.text, text, strlen(text));
    /* The controller before us may have died while it waited. */
    bool is_answered = await_answer(handle);
    if (is_answered) {
        header->request = request;
        header->asked++;
        is_answered = await_answer(handle);
        request = header->request;
    }
    spur_lock_try(handle->fd, SESSION_LOCK_CONTROL, F_UNLCK);
    request.text[sizeof request.text - 1] = '\0';
    if (!is_answered)
        return refuse_for_absence(handle);
    if (request.error)
        return refuse(handle, request.error, request.text);
    bool is_path = kind == REQUEST_SNAPSHOT;
    snprintf(handle->message, sizeof handle->message, "%s%s%s", is_path ? handle->directory : "",
             is_path && *request.text ? "/" : "", request.text);
    spur_session_await_heeding();
    return 0;
}

int spur_session_enable(struct spur_session *session, const char *pattern, int level)
{
    return ask(session, REQUEST_ENABLE, pattern, level);
}

int spur_session_disable(struct spur_session *session, const char *pattern, int level)
{
    return ask(session, REQUEST_DISABLE, pattern, level);
}

int spur_session_filter(struct spur_session *session, const char *expression)
{
    return ask(session, REQUEST_FILTER, expression, 0);
}

int spur_session_snapshot(struct spur_session *session)
{
    return ask(session, REQUEST_SNAPSHOT, "", 0);
}

int spur_session_stop(struct spur_session *session)
{
    /* Whoever started a recording gets its report, even if it has ended by itself. */
    if (!is_running(session) && session->report_fd < 0)
        return refuse_for_absence(session);
    session->session.header->stop_wanted = true;
    spur_session_ring_doorbell(&session->session);
    if (!spur_lock_await(session->fd, SESSION_LOCK_RECORDER, F_RDLCK))
        return refuse(session, errno, strerror(errno));
    spur_lock_try(session->fd, SESSION_LOCK_RECORDER, F_UNLCK);
    session->message[0] = '\0';
    if (session->report_fd >= 0)
        spur_starter_collect(session->report_fd, session->message, sizeof session->message);
    spur_close(session->report_fd);
    session->report_fd = -1;
    return session->session.header->ended ? 0 : refuse_for_absence(session);
}

const char *spur_session_message(const struct spur_session *session)
{
    return session->message;
}
