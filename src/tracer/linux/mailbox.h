/*
 * How a controller reaches a program that nobody records. The tracer keeps one memfd, which
 * "spur record --pid" opens through /proc/PID/fd, so the kernel does the access control. Its first
 * page is mapped over each module's gate. Children of fork() share it, so a post names its process.
 *
 * The controller claims a post, fills it, counts it in the gate, gives it a ticket and raises
 * `generation`. The process's next tracepoint finds the gate open, and joins the session. Whoever
 * later swaps the ticket for 0, which is the controller or a process that has left the session,
 * takes the post out of the gate's count.
 *
 * Relatives of other users can write here, so nothing is taken on trust.
 */
#ifndef SPUR_TRACER_LINUX_MAILBOX_H
#define SPUR_TRACER_LINUX_MAILBOX_H

#include "tracer/linux/session.h"

#define MAILBOX_NAME "spur-mailbox"
#define MAILBOX_MAGIC "SpurBox\1"

enum {
    MOST_SESSIONS = 16, /* of one process */
    MAILBOX_POSTS = 2 * MOST_SESSIONS,
    MAILBOX_LOCK_PROGRAM = 0, /* the byte that is locked until the program exits or calls exec */
    TICKET_FREE = 0,
    TICKET_CLAIMED = 1,
    POST_UNREAD = -1,
};

struct post {
    _Atomic uint32_t ticket;
    int32_t process_id;      /* as the process itself sees it */
    _Atomic int32_t outcome; /* POST_UNREAD, 0 once it has joined, or an errno */
    char path[SESSION_PATH_BYTES];
};

struct mailbox {
    _Atomic uint32_t gate_open; /* these two are a struct spur_gate */
    uint32_t gate_ready;
    char magic[8];
    _Atomic uint32_t generation;
    _Atomic uint32_t last_ticket;
    struct post posts[MAILBOX_POSTS];
    struct class_table classes; /* all that the program has declared */
};

static inline void mailbox_withdraw(struct mailbox *mailbox, struct post *post, uint32_t ticket)
{
    if (atomic_compare_exchange_strong(&post->ticket, &ticket, TICKET_FREE))
        mailbox->gate_open--;
}

#endif
