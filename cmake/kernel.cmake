# Recording the kernel: sets kernel_sources, and the target spur-kernel-libraries.

option(SPUR_KERNEL "Record kernel events, if libtracefs and libtraceevent are installed" ON)
find_path(TRACEFS_HEADERS tracefs.h PATH_SUFFIXES tracefs libtracefs)
find_path(TRACEEVENT_HEADERS kbuffer.h PATH_SUFFIXES traceevent)
find_library(TRACEFS_LIBRARY tracefs)
find_library(TRACEEVENT_LIBRARY traceevent)

set(kernel_found OFF)
if(SPUR_KERNEL AND TRACEFS_HEADERS AND TRACEEVENT_HEADERS AND TRACEFS_LIBRARY AND TRACEEVENT_LIBRARY)
  # Older releases lack calls that we need.
  file(STRINGS ${TRACEFS_HEADERS}/tracefs.h kernel_found REGEX tracefs_set_loglevel)
endif()
if(kernel_found)
  file(STRINGS ${TRACEEVENT_HEADERS}/event-parse.h kernel_found REGEX TEP_FIELD_IS_RELATIVE)
endif()

add_library(spur-kernel-libraries INTERFACE)
if(kernel_found)
  file(GLOB kernel_sources CONFIGURE_DEPENDS src/record/kernel/*.c)
  list(FILTER kernel_sources EXCLUDE REGEX "/absent.c$")
  target_include_directories(spur-kernel-libraries SYSTEM INTERFACE
                             ${TRACEFS_HEADERS} ${TRACEEVENT_HEADERS})
  target_link_libraries(spur-kernel-libraries INTERFACE ${TRACEFS_LIBRARY} ${TRACEEVENT_LIBRARY})
else()
  set(kernel_sources ${PROJECT_SOURCE_DIR}/src/record/kernel/absent.c)
  message(STATUS "Building without spur record --kernel, which needs libtracefs and libtraceevent")
endif()
