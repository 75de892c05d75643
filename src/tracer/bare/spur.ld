/* Leaves the descriptions of events in the ELF file, out of flash. INCLUDE it after the code. */

/* Nothing is loaded there. It is near enough for relative addresses, and far from any constant. */
spur_bare_location = .;
spur_classes ALIGN(8) + 0x10000000 (INFO) : { INCLUDE spur-classes.ld }
. = spur_bare_location;
spur_bare_classes_loaded = spur_bare_classes;

INCLUDE spur-build-id.ld
