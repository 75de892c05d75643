/* The recorder's side of tracer/linux/missed.h. */
#ifndef SPUR_RECORD_MISSED_PROGRAMS_H
#define SPUR_RECORD_MISSED_PROGRAMS_H

#include <pthread.h>

#include "base/buffer.h"
#include "tracer/linux/missed.h"
#include "tracer/linux/recorder.h"

struct missed_word {
    struct missed_program program;
    pid_t sender;
};

/* Set the first two members, and zero the rest. It must last until the process ends. */
struct missed_programs {
    int socket_fd; /* or -1 */
    pthread_mutex_t mutex;
    VECTOR(struct missed_word) words;
    bool lacks_memory;
};

/* Leaves a thread that keeps the socket's queue from filling up. */
void missed_programs_collect(struct missed_programs *missed);

/* Names each program that has told the socket so far, and marks the trace. Returns their number. */
size_t missed_programs_report(struct missed_programs *missed, struct recorder *recorder);

#endif
