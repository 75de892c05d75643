/* Puts the descriptions of events in flash, from where they are sent. INCLUDE it after the code. */
INCLUDE spur-build-id.ld

spur_classes : ALIGN(8) { INCLUDE spur-classes.ld }
spur_bare_classes_loaded = spur_bare_classes_end;
