/*
 * A small preemptive scheduler for the Cortex-M3 board. It calls the hooks of <spur/freertos.h>
 * where FreeRTOS does, has the private names that they use, and reloads SysTick as FreeRTOS does.
 */
#include <spur/freertos.h>

#include "board.h"

#define configIDLE_TASK_NAME "IDLE"
#define listLIST_ITEM_CONTAINER(item) (*(item))
#define REGISTER(address) (*(volatile uint32_t *)(address))

SPUR_SPAN_EVENT(test, pause, SPUR_INFO);
SPUR_SPAN_EVENT(test, work, SPUR_INFO, SPUR_U32(number));

enum {
#ifdef INVERSION
    TASKS = 4,
#else
    TASKS = 3,
#endif
    STACK_WORDS = 256,
    SAVED_WORDS = 16,
    ROUNDS = 20,
    PAUSE_TICKS = 10,
    WORK_TICKS = 3,
};

static struct task {
    uint32_t *stack_pointer;
    const char *xStateListItem; /* its list, or NULL while it waits */
    uint32_t uxPriority;
    uint32_t uxTCBNumber;
    uint32_t wake_tick;
    char pcTaskName[8];
    _Alignas(8) uint32_t stack[STACK_WORDS];
} tasks[TASKS], *pxCurrentTCB;

static const char pxReadyTasksLists[TASKS];
static volatile uint32_t ticks, is_done;

static struct queue {
    volatile uint32_t uxMessagesWaiting;
    struct task *waiter;
} queue;

static void make_ready(struct task *task)
{
    traceMOVED_TASK_TO_READY_STATE(task);
    task->xStateListItem = &pxReadyTasksLists[task->uxPriority];
}

static void ask_for_switch(void)
{
    REGISTER(0xE000ED04) = 1 << 28;
    __asm__ volatile("dsb\n\tisb" ::: "memory");
}

__attribute__((used)) static uint32_t *choose_task(uint32_t *stack_pointer)
{
    uintptr_t state = spur_port_mask();
    if (pxCurrentTCB) {
        pxCurrentTCB->stack_pointer = stack_pointer;
        traceTASK_SWITCHED_OUT();
    }
    for (pxCurrentTCB = &tasks[TASKS - 1]; !pxCurrentTCB->xStateListItem;)
        pxCurrentTCB--;
    traceTASK_SWITCHED_IN();
    spur_port_unmask(state);
    return pxCurrentTCB->stack_pointer;
}

__attribute__((naked)) void on_pended_call(void)
{
    __asm__("mrs r0, psp\n\tstmdb r0!, {r4-r11}\n\tbl choose_task\n\tldmia r0!, {r4-r11}\n\t"
            "msr psp, r0\n\tmvn lr, #2\n\tbx lr");
}

void on_systick(void)
{
    traceISR_ENTER();
    ticks++;
    for (struct task *task = tasks; task < tasks + TASKS; task++)
        if (task->wake_tick == ticks)
            make_ready(task);
    traceISR_EXIT_TO_SCHEDULER();
    ask_for_switch();
}

/* Takes the state of masked interrupts. */
static void block(uintptr_t state)
{
    pxCurrentTCB->xStateListItem = NULL;
    ask_for_switch();
    spur_port_unmask(state);
}

#ifndef INVERSION

static void produce(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        {
            SPUR_SPAN(test, pause);
            uintptr_t state = spur_port_mask();
            pxCurrentTCB->wake_tick = ticks + PAUSE_TICKS;
            block(state);
        }
        uintptr_t state = spur_port_mask();
        traceQUEUE_SEND(&queue);
        queue.uxMessagesWaiting++;
        make_ready(queue.waiter);
        spur_port_unmask(state);
    }
    uintptr_t state = spur_port_mask();
    traceTASK_DELETE(pxCurrentTCB);
    block(state);
}

static void consume(void)
{
    for (uint32_t number = 0;; is_done = ++number == ROUNDS) {
        uintptr_t state = spur_port_mask();
        traceBLOCKING_ON_QUEUE_RECEIVE(&queue);
        queue.waiter = pxCurrentTCB;
        block(state);
        traceQUEUE_RECEIVE(&queue);
        queue.uxMessagesWaiting--;
        SPUR_SPAN(test, work, number);
        for (uint32_t until = ticks + WORK_TICKS; ticks < until;)
            continue;
    }
}

#else

/* In each round the lowest takes the lock, the highest then wants it, and a third gets between. */

static void sleep_until(uint32_t round, uint32_t tick)
{
    uintptr_t state = spur_port_mask();
    pxCurrentTCB->wake_tick = round * 2 * PAUSE_TICKS + tick;
    block(state);
}

static void spin(uint32_t count)
{
    for (uint32_t until = ticks + count; ticks < until;)
        continue;
}

static void hold(void)
{
    for (uint32_t round = 0;; round++) {
        sleep_until(round, 1);
        SPUR_SPAN(test, work, round);
        spin(WORK_TICKS);
        uintptr_t state = spur_port_mask();
        make_ready(queue.waiter);
        ask_for_switch();
        spur_port_unmask(state);
    }
}

static void meddle(void)
{
    for (uint32_t round = 0;; round++) {
        sleep_until(round, 3);
        spin(PAUSE_TICKS);
    }
}

static void control(void)
{
    for (uint32_t round = 0;; is_done = ++round == ROUNDS) {
        sleep_until(round, 2);
        SPUR_SPAN(test, pause);
        uintptr_t state = spur_port_mask();
        queue.waiter = pxCurrentTCB;
        block(state);
    }
}

#endif

static void idle(void)
{
    /* It does not sleep, since QEMU then drops every other tick where time goes by instructions. */
    while (!is_done)
        spur_bare_send(board_put);
    spur_bare_finish(board_put);
    board_reset();
}

static void create(uint32_t priority, const char *name, void (*run)(void))
{
    struct task *task = &tasks[priority];
    task->uxPriority = priority;
    task->uxTCBNumber = TASKS - priority;
    for (int i = 0; name[i]; i++)
        task->pcTaskName[i] = name[i];
    task->stack_pointer = task->stack + STACK_WORDS - SAVED_WORDS;
    task->stack[STACK_WORDS - 2] = (uintptr_t)run & ~1u;
    task->stack[STACK_WORDS - 1] = 1 << 24;
    traceTASK_CREATE(task);
    make_ready(task);
}

int main(void)
{
    static uint32_t first_save[SAVED_WORDS];
    traceQUEUE_REGISTRY_ADD(&queue, "jobs");
#ifdef INVERSION
    create(3, "control", control);
    create(2, "radio", meddle);
    create(1, "logger", hold);
#else
    create(2, "source", produce);
    create(1, "worker", consume);
#endif
    create(0, configIDLE_TASK_NAME, idle);
    __asm__ volatile("msr psp, %0" ::"r"(first_save + SAVED_WORDS));
    REGISTER(0xE000E014) = BOARD_HZ / 1000 - 1;
    REGISTER(0xE000E010) = 7;
    ask_for_switch();
    return 1;
}
