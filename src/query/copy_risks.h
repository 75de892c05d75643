/* Whether the selected events, read back by themselves, could give false spans or schedules. */
#ifndef SPUR_QUERY_COPY_RISKS_H
#define SPUR_QUERY_COPY_RISKS_H

#include "query/selection.h"

/* Ask once all classes are known. Without memory it says that they could. */
bool copy_may_mislead(const struct selection *selection);

#endif
