/* Every packet carries the build ID, by which the host knows its ELF file. */
.note.gnu.build-id : ALIGN(4) { KEEP(*(.note.gnu.build-id)) }
spur_bare_build_id = ADDR(.note.gnu.build-id) + 16;
spur_bare_check = ASSERT(SIZEOF(.note.gnu.build-id) >= 32,
    "the tracer needs a build ID of 16 bytes or more; link with -Wl,--build-id=sha1");
