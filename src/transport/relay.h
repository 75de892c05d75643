/* Copies a live session from LTTng's relay daemon into traces that can be followed: DIR/trace-N. */
#ifndef SPUR_TRANSPORT_RELAY_H
#define SPUR_TRANSPORT_RELAY_H

#include "transport/relay_link.h"

struct relay;

/* Attaches to the session. If there is none of that name, the error lists those that there are. */
struct relay *relay_open(const char *url, const char *directory, struct spur_error *error);

/* Copies until the session has ended or it is stopped, and completes the traces. Call it once. */
bool relay_run(struct relay *relay, struct spur_error *error);

/* Safe from other threads and in signal handlers. */
void relay_stop(struct relay *relay);

/* Accepts NULL. */
void relay_close(struct relay *relay);

#endif
