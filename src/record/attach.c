#include "record/attach.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tracer/linux/missed.h"

enum {
    PROC_PATH_BYTES = 64,
    EXIT_CHECK_MS = 1000,
};

/* Finding the process */

static bool read_status(struct attach *attach, struct spur_error *error)
{
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", attach->process_id);
    FILE *status = fopen(line, "re");
    if (!status)
        return errno == ENOENT ? fail(error, SPUR_EIO, "there is no process %d", attach->process_id)
                               : fail_errno(error, "%s", line);
    while (fgets(line, sizeof line, status)) {
        line[strcspn(line, "\n")] = '\0';
        const char *last = strrchr(line, '\t');
        if (last && strncmp(line, "Name:", 5) == 0)
            snprintf(attach->name, sizeof attach->name, "%s", last + 1);
        /* The last user is the one that opens files, and the last ID that of the innermost
         * namespace. */
        else if (last && strncmp(line, "Uid:", 4) == 0)
            attach->user = strtoul(last, NULL, 10);
        else if (last && (strncmp(line, "Tgid:", 5) == 0 || strncmp(line, "NStgid:", 7) == 0))
            attach->inner_id = strtol(last, NULL, 10);
    }
    fclose(status);
    return true;
}

static struct mailbox *map_mailbox(struct attach *attach, int folder_fd, const char *name)
{
    static const char wanted[] = "/memfd:" MAILBOX_NAME " ";
    char target[sizeof wanted] = "";
    if (readlinkat(folder_fd, name, target, sizeof target - 1) < 0 || strcmp(target, wanted) != 0)
        return NULL;
    int fd = spur_open(folder_fd, name, O_RDWR, 0);
    struct stat status;
    struct mailbox *mailbox = NULL;
    if (fd >= 0 && fstat(fd, &status) == 0 && status.st_size == sizeof *mailbox)
        mailbox = spur_map(fd, 0, sizeof *mailbox);
    if (mailbox && memcmp(mailbox->magic, MAILBOX_MAGIC, sizeof mailbox->magic) != 0) {
        munmap(mailbox, sizeof *mailbox);
        mailbox = NULL;
    }
    if (mailbox && !attach->mailbox_count) {
        attach->mailbox_fd = fd;
        attach->mailbox_inode = status.st_ino;
    } else {
        spur_close(fd);
    }
    return mailbox;
}

enum finding {
    FOUND_NO_PROCESS,
    FOUND_NO_MAILBOX,
    FOUND_MAILBOX,
};

/* An inode of 0 stands for any. */
static enum finding find_mapped_mailbox(pid_t process_id, ino_t inode)
{
    char line[PATH_MAX];
    snprintf(line, sizeof line, "/proc/%d/maps", process_id);
    FILE *maps = fopen(line, "re");
    enum finding finding = FOUND_NO_PROCESS;
    while (maps && finding != FOUND_MAILBOX && fgets(line, sizeof line, maps)) {
        /* The inode follows the device, which has the first colon. */
        const char *device = strchr(line, ':');
        const char *after = device ? strchr(device, ' ') : NULL;
        bool is_it = after && strstr(line, "/memfd:" MAILBOX_NAME " ") &&
                     (!inode || strtoull(after, NULL, 10) == inode);
        finding = is_it ? FOUND_MAILBOX : FOUND_NO_MAILBOX;
    }
    if (maps)
        fclose(maps);
    return finding;
}

static bool shares_buffer_folder(pid_t process_id)
{
    char path[PROC_PATH_BYTES];
    struct stat ours;
    struct stat its;
    snprintf(path, sizeof path, "/proc/%d/root" SESSION_FOLDER, process_id);
    return stat(SESSION_FOLDER, &ours) != 0 ||
           (stat(path, &its) == 0 && its.st_dev == ours.st_dev && its.st_ino == ours.st_ino);
}

bool attach_find(struct attach *attach, pid_t process_id, bool needs_tracer,
                 struct spur_error *error)
{
    *attach = (struct attach){
        .process_id = process_id,
        .process_fd = spur_avoid_standard_streams(syscall(SYS_pidfd_open, process_id, 0))};
    if (!read_status(attach, error))
        return false;
    char path[PROC_PATH_BYTES];
    snprintf(path, sizeof path, "/proc/%d/fd", process_id);
    DIR *folder = opendir(path);
    if (!folder)
        return fail(error, SPUR_EIO, "process %d: %s; only its owner and root can attach",
                    process_id, strerror(errno));
    for (const struct dirent *entry;
         attach->mailbox_count < MOST_MAILBOXES && (entry = readdir(folder));)
        if ((attach->posts[attach->mailbox_count].mailbox =
                 map_mailbox(attach, dirfd(folder), entry->d_name)))
            attach->mailbox_count++;
    closedir(folder);
    if (!attach->mailbox_count && find_mapped_mailbox(process_id, 0) == FOUND_MAILBOX)
        return fail(error, SPUR_EIO,
                    "process %d has closed its tracer's descriptor, or has another version of it; "
                    "start it under spur record instead",
                    process_id);
    if (!attach->mailbox_count)
        return !needs_tracer ||
               fail(error, SPUR_EIO,
                    "process %d has no tracepoints that can be reached; is it built with "
                    "<spur/tracer.h>, and not set-user-ID?",
                    process_id);
    return shares_buffer_folder(process_id) ||
           fail(error, SPUR_EIO,
                "process %d does not see our " SESSION_FOLDER "; run spur inside its container",
                process_id);
}

/* Posts */

/* So that their conditions are compiled before the process needs them. */
static void copy_classes(struct class_table *from, struct class_table *to)
{
    for (uint32_t id = 1; id <= class_table_last_id(from); id++) {
        size_t size_bytes;
        const struct class_entry *entry = spur_class_table_find(from, id, &size_bytes);
        if (entry)
            spur_class_table_add(to, (const char *)(entry + 1), size_bytes);
    }
}

/* A process that has been idle since an earlier recording ended still has that post. */
static void withdraw_if_over(struct mailbox *mailbox, struct post *post)
{
    uint32_t ticket = post->ticket;
    char path[SESSION_PATH_BYTES] = "";
    memcpy(path, post->path, sizeof path - 1);
    if (ticket > TICKET_CLAIMED && access(path, F_OK) != 0 && errno == ENOENT)
        mailbox_withdraw(mailbox, post, ticket);
}

static bool leave_post(const struct attach *attach, struct attach_post *own)
{
    struct mailbox *mailbox = own->mailbox;
    int sessions = 0;
    for (struct post *post = mailbox->posts; post < mailbox->posts + MAILBOX_POSTS; post++) {
        withdraw_if_over(mailbox, post);
        sessions += post->ticket > TICKET_CLAIMED && post->process_id == attach->inner_id;
    }
    for (struct post *post = mailbox->posts;
         sessions < MOST_SESSIONS && !own->post && post < mailbox->posts + MAILBOX_POSTS; post++)
        if (atomic_compare_exchange_strong(&post->ticket, &(uint32_t){TICKET_FREE}, TICKET_CLAIMED))
            own->post = post;
    if (!own->post)
        return false;
    own->post->process_id = attach->inner_id;
    own->post->outcome = POST_UNREAD;
    memcpy(own->post->path, attach->recorder->session.path, SESSION_PATH_BYTES);
    mailbox->gate_open++;
    own->post->ticket = own->ticket = ++mailbox->last_ticket | 1u << 31;
    mailbox->generation++;
    return true;
}

static void withdraw_posts(const struct attach *attach)
{
    for (const struct attach_post *own = attach->posts; own < attach->posts + attach->mailbox_count;
         own++)
        if (own->post)
            mailbox_withdraw(own->mailbox, own->post, own->ticket);
}

static void look_for_exec(struct attach *attach)
{
    /* One that ends meanwhile cuts the list short, and its number may since be another's. */
    for (int look = 0; look < 2; look++)
        if (find_mapped_mailbox(attach->process_id, attach->mailbox_inode) != FOUND_NO_MAILBOX)
            return;
    if (poll(&(struct pollfd){.fd = attach->process_fd, .events = POLLIN}, 1, 0) == 0)
        attach->ran_another_program = true;
}

/* Children share the lock, so this may come too late, or never. */
static void *await_exec(void *argument)
{
    struct attach *attach = argument;
    if (spur_lock_await(attach->mailbox_fd, MAILBOX_LOCK_PROGRAM, F_WRLCK))
        look_for_exec(attach);
    spur_lock_try(attach->mailbox_fd, MAILBOX_LOCK_PROGRAM, F_UNLCK);
    return NULL;
}

static void *stop_after_process(void *argument)
{
    const struct attach *attach = argument;
    struct pollfd process = {.fd = attach->process_fd, .events = POLLIN};
    while (poll(&process, 1, process.fd < 0 ? EXIT_CHECK_MS : -1) <= 0 &&
           (kill(attach->process_id, 0) == 0 || errno != ESRCH))
        continue;
    spur_recorder_await_members(attach->recorder, NULL, NULL);
    spur_recorder_stop(attach->recorder);
    return NULL;
}

bool attach_shares_session(const struct attach *attach)
{
    return attach->mailbox_count && attach->user != geteuid();
}

bool attach_begin(struct attach *attach, struct recorder *recorder, struct spur_error *error)
{
    attach->recorder = recorder;
    if (attach_shares_session(attach) && fchown(recorder->session_fd, attach->user, -1) != 0)
        return fail_errno(error, "cannot give the buffers to the user of process %d",
                          attach->process_id);
    for (size_t i = 0; i < attach->mailbox_count; i++)
        copy_classes(&attach->posts[i].mailbox->classes, &recorder->session.header->classes);
    spur_recorder_compile(recorder);
    bool is_posted = true;
    for (size_t i = 0; is_posted && i < attach->mailbox_count; i++)
        is_posted = leave_post(attach, &attach->posts[i]);
    pthread_t watcher;
    if (is_posted && (errno = pthread_create(&watcher, NULL, stop_after_process, attach)) == 0) {
        pthread_detach(watcher);
        if (attach->mailbox_count && pthread_create(&watcher, NULL, await_exec, attach) == 0)
            pthread_detach(watcher);
        spur_session_await_heeding();
        return true;
    }
    if (is_posted)
        error_set_errno(error, "cannot start a thread");
    else
        error_set(error, SPUR_ELIMIT,
                  "process %d is in too many sessions; spur sessions lists them",
                  attach->process_id);
    recorder->session.header->ended = true;
    spur_session_announce(&recorder->session, &recorder->options.rules);
    withdraw_posts(attach);
    return false;
}

void attach_note_missing(struct attach *attach)
{
    struct recorder *recorder = attach->recorder;
    int cause = 0;
    for (const struct attach_post *own = attach->posts; own < attach->posts + attach->mailbox_count;
         own++) {
        int outcome = own->post->outcome;
        /* One that came too late has missed nothing. */
        if (own->post->ticket == own->ticket && outcome > 0 && outcome != ESRCH &&
            outcome != ENOENT)
            cause = outcome;
    }
    if (cause)
        spur_transcript_note_fault(
            &recorder->transcript,
            "process %d could not open the buffers, so its events are missing: %s",
            attach->process_id, spur_missed_explain(&(struct missed_program){.error = cause}));
    if (attach->mailbox_count)
        look_for_exec(attach);
    if (!attach->ran_another_program)
        return;
    char line[SESSION_LINE_BYTES];
    snprintf(line, sizeof line,
             "process %d ran another program, which was not recorded; attach again, or start it "
             "under spur record",
             attach->process_id);
    recorder->options.say("%s", line);
    spur_transcript_note_missing(&recorder->transcript, line);
}

void attach_end(struct attach *attach)
{
    /* A member needs the gate open to leave, and closes it itself. */
    if (!spur_recorder_has_members(attach->recorder))
        withdraw_posts(attach);
}
