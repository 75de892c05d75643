/* The module's event, in the kernel's own terms. Nothing here is particular to Spur. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM example

#if !defined(SPUR_EXAMPLE_EVENTS_H) || defined(TRACE_HEADER_MULTI_READ)
#define SPUR_EXAMPLE_EVENTS_H

#include <linux/tracepoint.h>

/* clang-format off */
TRACE_EVENT(example_greeting,
    TP_PROTO(const char *who, int number),
    TP_ARGS(who, number),
    TP_STRUCT__entry(
        __field(s8, debt)
        __field(u64, number)
        __array(char, initials, 4)
        __array(s16, neighbours, 2)
        __dynamic_array(char, who, strlen(who) + 1)
        __dynamic_array(u32, letters, strlen(who))
    ),
    TP_fast_assign(
        size_t i;

        __entry->debt = -number;
        __entry->number = number;
        strscpy(__entry->initials, who, sizeof(__entry->initials));
        __entry->neighbours[0] = number - 2;
        __entry->neighbours[1] = number + 2;
        memcpy(__get_str(who), who, strlen(who) + 1);
        for (i = 0; who[i]; i++)
            ((u32 *)__get_dynamic_array(letters))[i] = (u8)who[i];
    ),
    TP_printk("%llu: hello, %s", __entry->number, __get_str(who))
);
/* clang-format on */

#endif

#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE spur_example_events
#include <trace/define_trace.h>
