/* The event model as JSON, one object a line. docs/reading.md lists the keys. */
#ifndef SPUR_FORMATS_JSONL_JSONL_H
#define SPUR_FORMATS_JSONL_JSONL_H

#include "model/printer.h"
#include "model/source.h"

printer_opener jsonl_open_printer;
extern const struct source_format jsonl_source;

#endif
