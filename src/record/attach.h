/* Records a process that is running already. The protocol is in tracer/linux/mailbox.h. */
#ifndef SPUR_RECORD_ATTACH_H
#define SPUR_RECORD_ATTACH_H

#include "base/error.h"
#include "tracer/linux/mailbox.h"
#include "tracer/linux/recorder.h"

enum {
    /* A process has one for each copy of the tracer that is linked into it. */
    MOST_MAILBOXES = 8
};

/* It leaves a thread, so make one, static, and then exit. */
struct attach {
    pid_t process_id;
    pid_t inner_id; /* in its own namespace */
    uid_t user;
    char name[SYSTEM_NAME_BYTES];
    int process_fd; /* -1 before Linux 5.3 */
    struct recorder *recorder;
    int mailbox_fd; /* of the first */
    ino_t mailbox_inode;
    _Atomic bool ran_another_program;
    size_t mailbox_count;
    struct attach_post {
        struct mailbox *mailbox;
        struct post *post;
        uint32_t ticket;
    } posts[MOST_MAILBOXES];
};

/* Finds the process's tracer, and changes nothing. */
bool attach_find(struct attach *attach, pid_t process_id, bool needs_tracer,
                 struct spur_error *error);

/* Whether the buffers will be given to another user. */
bool attach_shares_session(const struct attach *attach);

/*
 * Needs an open recorder. Afterwards the process's events go to it, and it stops by itself when
 * that and the children that it forks have ended. On failure the process is as it was.
 */
bool attach_begin(struct attach *attach, struct recorder *recorder, struct spur_error *error);

/* Once the session has ended, tells the recorder of events that it could not get. */
void attach_note_missing(struct attach *attach);

/* After the recorder has run. */
void attach_end(struct attach *attach);

#endif
