/* Sends a conversion's packets to a URL, as they are. */
#ifndef SPUR_CLI_SENDING_H
#define SPUR_CLI_SENDING_H

#include "model/writer.h"
#include "tracer/linux/link.h"

struct sending {
    struct outlet outlet;
    struct link link;
};

/* Connects only when there is something to send. Close it unless this fails. */
bool sending_init(struct sending *sending, const char *url, struct spur_error *error);

/* Fails if the receiver turns out to have refused what was sent. */
bool sending_finish(struct sending *sending, struct spur_error *error);

void sending_close(struct sending *sending);

#endif
