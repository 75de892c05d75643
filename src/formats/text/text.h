/* Babeltrace's text. docs/reading.md lists where it differs. */
#ifndef SPUR_FORMATS_TEXT_TEXT_H
#define SPUR_FORMATS_TEXT_TEXT_H

#include "model/printer.h"

printer_opener text_open_printer;

/* Appends what follows "WARNING: " in the line for a loss. */
void text_describe_loss(const struct notice *loss, const struct print_options *options,
                        struct buffer *out);

#endif
