/* Hints to the compiler. The tracer shares no code with the reading library. */
#ifndef SPUR_TRACER_CORE_HINTS_H
#define SPUR_TRACER_CORE_HINTS_H

#define SPUR_RARELY(condition) __builtin_expect(!!(condition), 0)
#define SPUR_HOT_INLINE static inline __attribute__((always_inline))
#define SPUR_OUT_OF_LINE static __attribute__((noinline))
#define SPUR_PRINTF(text, first) __attribute__((format(printf, text, first)))

#endif
