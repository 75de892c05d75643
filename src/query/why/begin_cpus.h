/* Finds the CPU on which a program's span began, where the kernel's trace can be held against it.
 */
#ifndef SPUR_QUERY_WHY_BEGIN_CPUS_H
#define SPUR_QUERY_WHY_BEGIN_CPUS_H

#include "query/spans/revisit.h"
#include "query/why/inquiry.h"

/* For the thorough inquiries. False without memory. */
bool begin_cpus_read(struct inquiries *inquiries, struct revisitor revisitor);

#endif
