/* Compiled once for each module, with VISIT naming its function. */
#include "modules.h"

#ifndef VISIT
#define VISIT visit_file
#endif

SPUR_EVENT(modules, clash, SPUR_INFO, SPUR_STR(word));

#ifdef IS_PLUGIN
SPUR_EVENT(modules, loaded, SPUR_INFO);

static __attribute__((constructor)) void announce(void)
{
    SPUR_EMIT(modules, loaded);
}
#endif

void VISIT(void)
{
    SPUR_EMIT(modules, visit, __func__);
    SPUR_EMIT(modules, clash, "word");
}
