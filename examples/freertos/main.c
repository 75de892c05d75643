/* A sensor's task sends a reading every 10 ms, and a slower task filters it. */
#include "FreeRTOS.h"
#include "board.h"
#include "queue.h"
#include "task.h"

SPUR_SPAN_EVENT(sensor, pause, SPUR_INFO);
SPUR_SPAN_EVENT(sensor, filter, SPUR_INFO, SPUR_U32(reading));

enum {
    READING_COUNT = 50,
    PAUSE_MS = 10,
    STEPS_A_READING = 200,
};

static QueueHandle_t readings;
static volatile int is_done;

static void sense(void *unused)
{
    (void)unused;
    for (uint32_t reading = 0; reading < READING_COUNT; reading++) {
        {
            SPUR_SPAN(sensor, pause);
            vTaskDelay(pdMS_TO_TICKS(PAUSE_MS));
        }
        xQueueSend(readings, &reading, portMAX_DELAY);
    }
    vTaskDelete(NULL);
}

static void filter(void *unused)
{
    (void)unused;
    for (uint32_t reading; xQueueReceive(readings, &reading, portMAX_DELAY);
         is_done = reading == READING_COUNT - 1) {
        SPUR_SPAN(sensor, filter, reading);
        for (volatile uint32_t step = 0; step < reading * STEPS_A_READING; step++)
            continue;
    }
}

void vApplicationIdleHook(void)
{
    if (is_done) {
        spur_bare_finish(board_put);
        board_reset();
    }
    spur_bare_send(board_put);
    board_sleep();
}

int main(void)
{
    readings = xQueueCreate(4, sizeof(uint32_t));
    vQueueAddToRegistry(readings, "readings");
    xTaskCreate(sense, "sensor", configMINIMAL_STACK_SIZE, NULL, 2, NULL);
    xTaskCreate(filter, "filter", configMINIMAL_STACK_SIZE, NULL, 1, NULL);
    vTaskStartScheduler();
    return 1;
}
