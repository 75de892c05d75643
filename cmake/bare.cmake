# The bare-metal tracer is installed as source, since only its user has the right compiler. The
# folder has its own headers, so that a cross compiler need not look among the host's.

set(bare_files bare-abi.h bare-macros.h bare-port.h bare.h freertos.h tracer-abi.h tracer-cplusplus.h
  tracer-macros.h tracer.h)
list(TRANSFORM bare_files PREPEND include/spur/)
set(bare_core classes.h frame.h hints.h log.c log.h packet.h)
list(TRANSFORM bare_core PREPEND src/tracer/core/)
file(GLOB bare_sources CONFIGURE_DEPENDS src/tracer/bare/*.c)
file(GLOB bare_scripts CONFIGURE_DEPENDS src/tracer/bare/*.ld)

set(bare_folder ${CMAKE_INSTALL_DATADIR}/spur/bare)
install(FILES ${bare_files} DESTINATION ${bare_folder}/spur COMPONENT bare)
install(FILES ${bare_core} DESTINATION ${bare_folder}/tracer/core COMPONENT bare)
install(FILES ${bare_sources} DESTINATION ${bare_folder}/tracer/bare COMPONENT bare)
install(FILES ${bare_scripts} DESTINATION ${bare_folder} COMPONENT bare)
install(DIRECTORY examples/cortex-m3 examples/freertos DESTINATION ${bare_folder} COMPONENT bare)
