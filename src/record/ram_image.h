/* Makes a trace from an image of a microcontroller's RAM. tracer/bare/writer.c has the layout. */
#ifndef SPUR_RECORD_RAM_IMAGE_H
#define SPUR_RECORD_RAM_IMAGE_H

#include "base/error.h"
#include "tracer/linux/transcript.h"

/*
 * The image is any file that holds each buffer in one piece. It says what it wrote. If a part of
 * the buffers is missing or damaged it fails, but the trace has the rest.
 */
bool ram_image_recover(const char *image_path, const char *firmware_path, const char *directory,
                       bool replace, transcript_speaker *say, struct spur_error *error);

#endif
