#ifndef FREERTOS_CONFIG_H
#define FREERTOS_CONFIG_H

#define configCPU_CLOCK_HZ 25000000
#define configTICK_RATE_HZ 1000
#define configUSE_16_BIT_TICKS 0
#define configUSE_PREEMPTION 1
#define configMAX_PRIORITIES 4
#define configMINIMAL_STACK_SIZE 256
#define configTOTAL_HEAP_SIZE 6144
#define configMAX_SYSCALL_INTERRUPT_PRIORITY 160
#define configQUEUE_REGISTRY_SIZE 1
#define configUSE_IDLE_HOOK 1
#define configUSE_TICK_HOOK 0
#define INCLUDE_vTaskDelay 1
#define INCLUDE_vTaskDelete 1

/* The board's names for them. */
#define vPortSVCHandler on_service_call
#define xPortPendSVHandler on_pended_call
#define xPortSysTickHandler on_systick

#include <spur/freertos.h>

#endif
