/* trace-cmd's trace.dat. docs/inputs.md says what is read. */
#ifndef SPUR_FORMATS_FTRACE_FTRACE_H
#define SPUR_FORMATS_FTRACE_FTRACE_H

#include "model/source.h"

extern const struct source_format ftrace_source;

#endif
