/* What has to be known of a trace before it is read, and only its first events can tell. */
#ifndef SPUR_FORMATS_CTF_READER_TRIAL_H
#define SPUR_FORMATS_CTF_READER_TRIAL_H

#include "model/source.h"

/* Both return false without memory. */

/*
 * Finds the streams that the metadata does not describe at all. Some of their bytes would decode,
 * so they get one error and give no event.
 */
bool trial_check_fit(struct trace *trace, struct notices *notices);

#endif
