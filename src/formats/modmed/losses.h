/*
 * MODMED has no record of a loss, so Spur writes one as an event whose _format is LOSS_FORMAT, or
 * its start. The times count from the event's own, and so move with it.
 */
#ifndef SPUR_FORMATS_MODMED_LOSSES_H
#define SPUR_FORMATS_MODMED_LOSSES_H

#include "formats/modmed/items.h"
#include "model/notice.h"

#define UNTIMED_LOSS_FORMAT "spur:lost what=%s count=%s"
#define LOSS_FORMAT UNTIMED_LOSS_FORMAT " from_ns=%s until_ns=%s"

enum loss_argument {
    LOSS_WHAT,
    LOSS_COUNT, /* 0 if it is unknown */
    LOSS_FROM,
    LOSS_UNTIL,
    LOSS_ARGUMENTS,
};

/* Fills in the arguments of an event at that time, and returns how many they are. */
uint32_t loss_to_arguments(const struct spur_notice *loss, int64_t time_ns,
                           struct spur_value arguments[LOSS_ARGUMENTS]);

/* Whether the event is a loss. If so, fills in all of that but its message. */
bool loss_of_event(const struct spur_value *format, const struct spur_value *arguments,
                   int64_t time_ns, struct spur_notice *loss);

#endif
