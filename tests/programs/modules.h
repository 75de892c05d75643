/* One event for the program, its second source file, a shared library and a plug-in. */
#ifndef SPUR_TESTS_MODULES_H
#define SPUR_TESTS_MODULES_H

#include <spur/tracer.h>

SPUR_EVENT(modules, visit, SPUR_INFO, SPUR_STR(place));

void visit_file(void);
void visit_library(void);
void visit_plugin(void);

#endif
