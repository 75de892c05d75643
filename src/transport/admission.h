/* Decides which frames a receiver takes: with a key, only those that prove it and are new. */
#ifndef SPUR_TRANSPORT_ADMISSION_H
#define SPUR_TRANSPORT_ADMISSION_H

#include "transport/frames.h"
#include "transport/replays.h"
#include "transport/security.h"

/* What the links of a receiver share where it has a key and they have no TLS. */
struct admission {
    struct security *security;
    struct replays replays;
    bool takes_signed;
};

enum admission_result {
    ADMITTED,
    DROPPED_REPEAT,
    DROPPED_REPLAY,
    REFUSED,
};

/*
 * The admission is NULL where frames need no key. `bytes` are the frame's own, and it is decrypted
 * there. One that is admitted is left as a plain frame. A refusal gives its cause, as a clause.
 */
enum admission_result admit_frame(struct admission *admission, struct frame *frame, uint8_t *bytes,
                                  struct spur_error *cause);

#endif
