#include "record/missed_programs.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/threads.h"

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

static bool are_alike(const struct missed_program *a, const struct missed_program *b)
{
    return a->cause == b->cause && a->error == b->error && strcmp(a->name, b->name) == 0;
}

static void withdraw(struct missed_programs *missed, const struct missed_word *word)
{
    struct missed_word *words = missed->words.items;
    for (size_t i = missed->words.count; i-- > 0;)
        if (words[i].sender == word->sender && are_alike(&words[i].program, &word->program)) {
            memmove(words + i, words + i + 1, (--missed->words.count - i) * sizeof *words);
            return;
        }
}

/* Under the mutex. */
static void take_words(struct missed_programs *missed)
{
    struct missed_word word;
    struct ucred sender;
    for (int i = 0; i < MOST_MESSAGES && receive(missed->socket_fd, &word.program, &sender); i++) {
        /* Anybody can reach the socket, but only root starts the programs of other users. */
        if (geteuid() && sender.uid && sender.uid != geteuid())
            continue;
        word.sender = sender.pid;
        if (word.program.is_withdrawn)
            withdraw(missed, &word);
        else if (missed->words.count < MOST_MESSAGES)
            missed->lacks_memory |= !VECTOR_PUSH(&missed->words, word);
    }
}

static void *collect(void *argument)
{
    struct missed_programs *missed = argument;
    for (struct pollfd socket = {missed->socket_fd, POLLIN, 0};
         TEMP_FAILURE_RETRY(poll(&socket, 1, -1)) > 0 && socket.revents == POLLIN;) {
        pthread_mutex_lock(&missed->mutex);
        take_words(missed);
        pthread_mutex_unlock(&missed->mutex);
    }
    return NULL;
}

/* Without the thread, those who find the queue full send the signal. */
void missed_programs_collect(struct missed_programs *missed)
{
    pthread_t thread;
    if (missed->socket_fd >= 0 && thread_start(&thread, collect, missed))
        pthread_detach(thread);
}

static void name_program(struct recorder *recorder, const struct missed_program *program, pid_t id)
{
    char line[SESSION_LINE_BYTES];
    snprintf(line, sizeof line, "%s (%d) was not recorded: %s", program->name, id,
             spur_missed_explain(program));
    recorder->options.say("%s", line);
    spur_transcript_note_missing(&recorder->transcript, line);
}

size_t missed_programs_report(struct missed_programs *missed, struct recorder *recorder)
{
    size_t count = 0;
    pthread_mutex_lock(&missed->mutex);
    take_words(missed);
    for (const struct missed_word *word = missed->words.items;
         word && word < missed->words.items + missed->words.count && count < MOST_LINES; word++) {
        const struct missed_word *same = missed->words.items;
        while (!are_alike(&same->program, &word->program))
            same++;
        if (same == word)
            name_program(recorder, &word->program, word->sender);
        count += same == word;
    }
    if (missed->lacks_memory)
        spur_transcript_note_missing(&recorder->transcript, "some program was not recorded");
    pthread_mutex_unlock(&missed->mutex);
    struct missed_program signalled;
    pid_t id = spur_missed_take_signal(&signalled);
    if (id)
        name_program(recorder, &signalled, id);
    return count + (id != 0);
}
