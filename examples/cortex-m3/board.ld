MEMORY {
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 256K
    RAM (w) : ORIGIN = 0x20000000, LENGTH = 16K
}

ENTRY(reset)

SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) } > FLASH
    INCLUDE spur.ld
    .rodata : { *(.rodata*) } > FLASH
    .data : { data_start = .; *(.data*) data_end = .; } > RAM AT > FLASH
    .bss : { *(.bss*) zeroed_end = .; } > RAM
    data_image = LOADADDR(.data);
    stack_top = ORIGIN(RAM) + LENGTH(RAM);
}
