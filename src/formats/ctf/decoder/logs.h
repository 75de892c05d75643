/* Events whose class has a format string: their message is made when they are decoded. */
#ifndef SPUR_FORMATS_CTF_DECODER_LOGS_H
#define SPUR_FORMATS_CTF_DECODER_LOGS_H

#include "formats/ctf/decoder/program.h"

/* Call it last, once the class has its way of decoding fields. */
void logs_add_message(struct event_program *event);

#endif
