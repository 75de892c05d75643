/* The layout is in <spur/bare-abi.h>. */
spur_bare_classes = .;
KEEP(*(spur_target))
KEEP(*(spur_records.*))
/* g++ ignores the section that is asked for in a template. */
KEEP(*(.rodata._Z*15spur_log_record*))
. = ALIGN(4);
LONG(0xFFFFFFFF)
KEEP(*(spur_labels))
spur_bare_classes_end = .;
spur_bare_classes_short = MIN(ABSOLUTE(.), ABSOLUTE(spur_bare_classes) + 32767 * 4);
