/* Whether the selected events, read back by themselves, could pair otherwise than in the input. */
#ifndef SPUR_QUERY_COPY_RISKS_H
#define SPUR_QUERY_COPY_RISKS_H

#include "query/selection.h"

/* Ask once all classes are known. Without memory it says that they could. */
bool copy_may_mispair(const struct selection *selection);

#endif
