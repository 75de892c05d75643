# make SPUR=PREFIX/share/spur/bare FREERTOS=DIR builds sensor.elf, for the board of ../cortex-m3.
# DIR is a copy of FreeRTOS/FreeRTOS-Kernel. The C library is newlib.

SPUR ?= /usr/local/share/spur/bare
HERE := $(dir $(lastword $(MAKEFILE_LIST)))
BOARD = $(HERE)../cortex-m3
PORT = $(FREERTOS)/portable/GCC/ARM_CM3
CC = arm-none-eabi-gcc
CFLAGS ?= -Os -g -Wall -Wextra

SOURCES = $(HERE)main.c $(BOARD)/board.c $(BOARD)/port.c $(wildcard $(SPUR)/tracer/*/*.c) \
	$(addprefix $(FREERTOS)/,tasks.c queue.c list.c portable/MemMang/heap_4.c) $(PORT)/port.c

sensor.elf: $(BOARD)/board.ld $(HERE)FreeRTOSConfig.h $(SOURCES)
	$(CC) -mcpu=cortex-m3 -mthumb -ffreestanding -nostdlib -ffunction-sections $(CFLAGS) \
		-I$(SPUR) -I$(HERE) -I$(BOARD) -I$(FREERTOS)/include -I$(PORT) $(SOURCES) -L$(SPUR) \
		-Wl,--gc-sections,--build-id=sha1 -lgcc -T $< -o $@
