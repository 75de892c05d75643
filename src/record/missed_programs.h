/* The recorder's side of tracer/linux/missed.h. */
#ifndef SPUR_RECORD_MISSED_PROGRAMS_H
#define SPUR_RECORD_MISSED_PROGRAMS_H

#include "tracer/linux/recorder.h"

/* Names each program that has told the socket so far, and marks the trace. Returns their number. */
size_t missed_programs_report(int socket_fd, struct recorder *recorder);

#endif
