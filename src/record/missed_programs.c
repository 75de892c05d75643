#include "record/missed_programs.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tracer/linux/missed.h"

enum {
    MOST_MESSAGES = 4096,
    MOST_LINES = 10,
};

static bool receive(int socket_fd, struct missed_program *program, struct ucred *sender)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof *sender)];
    struct msghdr message = {.msg_iov = &(struct iovec){program, sizeof *program},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    memset(program, 0, sizeof *program);
    if (recvmsg(socket_fd, &message, MSG_CMSG_CLOEXEC) < 0 || !CMSG_FIRSTHDR(&message))
        return false;
    memcpy(sender, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof *sender);
    program->name[sizeof program->name - 1] = '\0';
    return true;
}

static void name_program(struct recorder *recorder, const struct missed_program *program, pid_t id)
{
    char line[SESSION_LINE_BYTES];
    snprintf(line, sizeof line, "%s (%d) was not recorded: %s", program->name, id,
             spur_missed_explain(program));
    recorder->options.say("%s", line);
    spur_transcript_note_missing(&recorder->transcript, line);
}

size_t missed_programs_report(int socket_fd, struct recorder *recorder)
{
    struct missed_program named[MOST_LINES + 1];
    struct ucred sender;
    size_t count = 0;
    for (int i = 0;
         i < MOST_MESSAGES && count < MOST_LINES && receive(socket_fd, &named[count], &sender);
         i++) {
        const struct missed_program *program = &named[count];
        const struct missed_program *same = named;
        while (same->cause != program->cause || same->error != program->error ||
               strcmp(same->name, program->name) != 0)
            same++;
        /* Anybody can reach the socket, but only root starts the programs of other users. */
        if (same != program || (geteuid() && sender.uid && sender.uid != geteuid()))
            continue;
        name_program(recorder, program, sender.pid);
        count++;
    }
    pid_t id = spur_missed_take_signal(&named[count]);
    if (id)
        name_program(recorder, &named[count++], id);
    return count;
}
