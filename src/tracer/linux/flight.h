/* Writes what the flight rings hold: as a snapshot, or into the trace itself when that ends. */
#ifndef SPUR_TRACER_LINUX_FLIGHT_H
#define SPUR_TRACER_LINUX_FLIGHT_H

#include "tracer/linux/recorder.h"

/* Returns 0 or an errno, with the snapshot's path or the reason in `text`. */
int spur_flight_take_snapshot(struct recorder *recorder, char text[REQUEST_TEXT_BYTES]);

void spur_flight_finish(struct recorder *recorder);

#endif
