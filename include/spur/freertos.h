/*
 * Records what FreeRTOS does, and makes each task a thread of the trace. Put this at the end of
 * FreeRTOSConfig.h, in firmware that has the tracer of <spur/bare.h>:
 *
 *     #include <spur/freertos.h>
 *
 * The idle task is thread 0, and the others count from 1001 as they are made. Lower numbers are
 * left for the interrupts that spur_port_context() tells of. It is for kernels on one core.
 *
 * Define SPUR_FREERTOS_INTERRUPTS or SPUR_FREERTOS_QUEUES as 0 before it, to leave those out.
 *
 * The hooks are expanded in tasks.c and queue.c, and use their private names.
 */
#ifndef SPUR_FREERTOS_H
#define SPUR_FREERTOS_H

/* Some ports read the configuration from assembly. */
#if !defined(__ASSEMBLER__) && !defined(SPUR_DISABLE)

#include "bare.h"

#ifndef configUSE_TRACE_FACILITY
#define configUSE_TRACE_FACILITY 1
#elif configUSE_TRACE_FACILITY != 1
#error "<spur/freertos.h> needs configUSE_TRACE_FACILITY 1, with which tasks have numbers"
#endif

#if (defined(configNUMBER_OF_CORES) && configNUMBER_OF_CORES > 1) || \
    (defined(configNUM_CORES) && configNUM_CORES > 1)
#error "<spur/freertos.h> is for kernels on one core"
#endif

#ifndef SPUR_FREERTOS_INTERRUPTS
#define SPUR_FREERTOS_INTERRUPTS 1
#endif
#ifndef SPUR_FREERTOS_QUEUES
#define SPUR_FREERTOS_QUEUES 1
#endif

/* Tasks */

/* The state is 0 if the task could go on running, as in Linux, and otherwise 1. */
SPUR_EVENT(freertos, switch, SPUR_DEBUG, SPUR_U32(prev_tid), SPUR_U8(prev_state),
           SPUR_U32(next_tid), SPUR_U8(next_prio), SPUR_STR(next_name));
/* The cause is 1 for the tick, 2 for an earlier interrupt, and 0 for the code that is running. */
SPUR_EVENT(freertos, ready, SPUR_DEBUG, SPUR_U32(tid), SPUR_U8(cause));
SPUR_EVENT(freertos, task_create, SPUR_INFO, SPUR_U32(tid), SPUR_U8(prio), SPUR_STR(name));
SPUR_EVENT(freertos, task_delete, SPUR_INFO, SPUR_U32(tid));

struct spur_freertos_state {
    const void *idle;
    uint32_t running;
    uint8_t is_blocked; /* the one that is being switched out */
    uint8_t has_started;
};

extern struct spur_freertos_state spur_freertos;
/* NOLINTNEXTLINE(misc-definitions-in-headers): weak, so that no source file has to be added */
__attribute__((weak)) struct spur_freertos_state spur_freertos;

SPUR_INLINE_ uint32_t spur_freertos_thread(const void *task, uintptr_t number)
{
    const uint32_t first = 1000;
    return task == spur_freertos.idle
               ? 0
               : first + SPUR_CAST_(uint32_t, number % ((1u << SPUR_THREAD_BITS) - first));
}

#define SPUR_FREERTOS_THREAD_(task) spur_freertos_thread(task, (task)->uxTCBNumber)

/* The kernel makes its idle task before it has a handle for it, so the name has to tell. */
SPUR_INLINE_ int spur_freertos_is_named(const char *name, const char *wanted, size_t room_bytes)
{
    size_t at = 0;
    while (name[at] && name[at] == wanted[at])
        at++;
    return !name[at] && (!wanted[at] || at + 1 == room_bytes);
}

#define traceTASK_CREATE(task)                                                      \
    do {                                                                            \
        if (!spur_freertos.idle && (task)->uxPriority == 0 &&                       \
            spur_freertos_is_named((task)->pcTaskName, configIDLE_TASK_NAME,        \
                                   sizeof(task)->pcTaskName))                       \
            spur_freertos.idle = (task);                                            \
        else                                                                        \
            SPUR_EMIT(freertos, task_create, SPUR_FREERTOS_THREAD_(task),           \
                      SPUR_CAST_(uint8_t, (task)->uxPriority), (task)->pcTaskName); \
    } while (0)

#define traceTASK_DELETE(task) SPUR_EMIT(freertos, task_delete, SPUR_FREERTOS_THREAD_(task))

/* What comes while the scheduler is suspended is made up for by the task that resumes it. */
#define SPUR_FREERTOS_CAUSE_                                                  \
    SPUR_CAST_(uint8_t, __builtin_strcmp(__func__, "xTaskIncrementTick") == 0 \
                            ? 1                                               \
                            : 2 * (__builtin_strcmp(__func__, "xTaskResumeAll") == 0))

/* The kernel does not put a semicolon after it in all of its releases. */
#define traceMOVED_TASK_TO_READY_STATE(task)                                               \
    {                                                                                      \
        if (SPUR_FREERTOS_THREAD_(task))                                                   \
            SPUR_EMIT(freertos, ready, SPUR_FREERTOS_THREAD_(task), SPUR_FREERTOS_CAUSE_); \
    }

#define traceTASK_SWITCHED_OUT()                                                          \
    (spur_freertos.is_blocked = listLIST_ITEM_CONTAINER(&pxCurrentTCB->xStateListItem) != \
                                &pxReadyTasksLists[pxCurrentTCB->uxPriority])

/* The kernel also passes here when it chooses the same task again. */
#define traceTASK_SWITCHED_IN()                                                          \
    do {                                                                                 \
        uint32_t spur_next = SPUR_FREERTOS_THREAD_(pxCurrentTCB);                        \
        if (spur_next != spur_freertos.running || !spur_freertos.has_started)            \
            SPUR_EMIT(freertos, switch, spur_freertos.running, spur_freertos.is_blocked, \
                      spur_next, SPUR_CAST_(uint8_t, pxCurrentTCB->uxPriority),          \
                      pxCurrentTCB->pcTaskName);                                         \
        spur_freertos.has_started = 1;                                                   \
        spur_bare_set_task(spur_freertos.running = spur_next);                           \
    } while (0)

/* Interrupts. The kernel's tick calls these, and the firmware's own handlers may. */

#if SPUR_FREERTOS_INTERRUPTS

SPUR_EVENT(freertos, isr_enter, SPUR_DEBUG, SPUR_U16(irq));
SPUR_EVENT(freertos, isr_exit, SPUR_DEBUG, SPUR_U16(irq));

#define traceISR_ENTER() SPUR_EMIT(freertos, isr_enter, SPUR_CAST_(uint16_t, spur_port_context()))
#define traceISR_EXIT() SPUR_EMIT(freertos, isr_exit, SPUR_CAST_(uint16_t, spur_port_context()))
#define traceISR_EXIT_TO_SCHEDULER() traceISR_EXIT()

#else

/* A narrow clock must still be read. */
#define traceTASK_INCREMENT_TICK(count) spur_bare_tick()

#endif

/* Queues, which semaphores and mutexes also are. `items` is how many it held before. */

#if SPUR_FREERTOS_QUEUES

SPUR_EVENT(freertos, queue_name, SPUR_INFO, SPUR_PTR(queue), SPUR_STR(name));
SPUR_EVENT(freertos, queue_send, SPUR_DEBUG, SPUR_PTR(queue), SPUR_U32(items));
SPUR_EVENT(freertos, queue_receive, SPUR_DEBUG, SPUR_PTR(queue), SPUR_U32(items));
SPUR_EVENT(freertos, queue_wait, SPUR_DEBUG, SPUR_PTR(queue), SPUR_U32(items));
SPUR_EVENT(freertos, queue_failed, SPUR_INFO, SPUR_PTR(queue), SPUR_U32(items));

#define SPUR_FREERTOS_QUEUE_(event, queue) \
    SPUR_EMIT(freertos, event, queue, SPUR_CAST_(uint32_t, (queue)->uxMessagesWaiting))

#define traceQUEUE_REGISTRY_ADD(queue, name) SPUR_EMIT(freertos, queue_name, queue, name)
#define traceQUEUE_SEND(queue) SPUR_FREERTOS_QUEUE_(queue_send, queue)
#define traceQUEUE_SEND_FROM_ISR(queue) SPUR_FREERTOS_QUEUE_(queue_send, queue)
#define traceQUEUE_RECEIVE(queue) SPUR_FREERTOS_QUEUE_(queue_receive, queue)
#define traceQUEUE_RECEIVE_FROM_ISR(queue) SPUR_FREERTOS_QUEUE_(queue_receive, queue)
#define traceBLOCKING_ON_QUEUE_SEND(queue) SPUR_FREERTOS_QUEUE_(queue_wait, queue)
#define traceBLOCKING_ON_QUEUE_RECEIVE(queue) SPUR_FREERTOS_QUEUE_(queue_wait, queue)
#define traceBLOCKING_ON_QUEUE_PEEK(queue) SPUR_FREERTOS_QUEUE_(queue_wait, queue)
#define traceQUEUE_SEND_FAILED(queue) SPUR_FREERTOS_QUEUE_(queue_failed, queue)
#define traceQUEUE_SEND_FROM_ISR_FAILED(queue) SPUR_FREERTOS_QUEUE_(queue_failed, queue)
#define traceQUEUE_RECEIVE_FAILED(queue) SPUR_FREERTOS_QUEUE_(queue_failed, queue)
#define traceQUEUE_RECEIVE_FROM_ISR_FAILED(queue) SPUR_FREERTOS_QUEUE_(queue_failed, queue)

#endif

#endif

#endif
