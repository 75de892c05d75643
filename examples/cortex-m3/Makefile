# make SPUR=PREFIX/share/spur/bare builds the pump three ways:
#   uart.elf        streams its events
#   described.elf   streams their metadata too
#   flight.elf      keeps the latest ones in RAM

SPUR ?= /usr/local/share/spur/bare
HERE := $(dir $(lastword $(MAKEFILE_LIST)))
CC = arm-none-eabi-gcc
CFLAGS ?= -Os -g -Wall -Wextra

SOURCES = $(wildcard $(HERE)*.c $(SPUR)/tracer/*/*.c)
LINK = $(CC) -mcpu=cortex-m3 -mthumb -ffreestanding -nostdlib -ffunction-sections $(CFLAGS) \
	-I$(SPUR) $(SOURCES) -L$(SPUR) -Wl,--gc-sections,--build-id=sha1 -lgcc -o $@

.PHONY: all
all: uart.elf described.elf flight.elf

uart.elf: $(HERE)board.ld $(SOURCES)
	$(LINK) -T $<

described.elf: described.ld $(SOURCES)
	$(LINK) -T $<

flight.elf: $(HERE)board.ld $(SOURCES)
	$(LINK) -T $< -DFLIGHT_RECORDER

described.ld: $(HERE)board.ld
	sed s/spur.ld/spur-in-flash.ld/ $< >$@
