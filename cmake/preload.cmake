# The libraries that spur record preloads. They find the tracer beside their own folder.

option(SPUR_LTTNG "Record LTTng-UST programs, if its headers of 2.13 or later are installed" ON)
set(preload_folder ${CMAKE_INSTALL_LIBDIR}/spur)
file(RELATIVE_PATH preloads_from_command ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/spur)
set_source_files_properties(src/record/preloads.c PROPERTIES
  COMPILE_DEFINITIONS SPUR_PRELOADS_FROM_COMMAND="${preloads_from_command}")
if(NOT is_top_level OR CMAKE_CROSSCOMPILING)
  return()
endif()

# A sanitizer's library must be the first that a program loads, so these are never built with one.
function(spur_leave_unsanitized name)
  if(SPUR_SANITIZE)
    target_compile_options(${name} PRIVATE -fno-sanitize=all)
    target_link_options(${name} PRIVATE -fno-sanitize=all)
  endif()
endfunction()

set(preload_tracer spur-tracer)
if(SPUR_SANITIZE)
  set(preload_tracer spur-plain-tracer)
  add_library(spur-plain-tracer SHARED ${session_sources} ${member_sources} ${describing_sources})
  target_include_directories(spur-plain-tracer PRIVATE include src)
  target_compile_definitions(spur-plain-tracer PRIVATE SPUR_ALIGNED_FIELDS=0)
  set_target_properties(spur-plain-tracer PROPERTIES LIBRARY_OUTPUT_DIRECTORY preload)
  spur_leave_unsanitized(spur-plain-tracer)
  install(TARGETS spur-plain-tracer DESTINATION ${preload_folder})
endif()

# The folder is "" or starts with a slash.
function(spur_add_preload name folder)
  set(sources claims.c loaded.c ${ARGN})
  list(TRANSFORM sources PREPEND src/preload/)
  add_library(${name} SHARED ${sources})
  target_include_directories(${name} PRIVATE include src)
  target_link_libraries(${name} PRIVATE ${preload_tracer} Threads::Threads ${CMAKE_DL_LIBS})
  target_compile_definitions(${name} PRIVATE PRELOAD_NAME="lib${name}.so")
  # Exceptions and cancellations pass through these frames.
  target_compile_options(${name} PRIVATE -fasynchronous-unwind-tables -Wno-missing-field-initializers)
  target_link_options(${name} PRIVATE LINKER:-z,nodelete LINKER:-z,now)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY preload${folder}
                        INSTALL_RPATH "$ORIGIN;$ORIGIN/..;$ORIGIN/../..")
  spur_leave_unsanitized(${name})
  install(TARGETS ${name} LIBRARY DESTINATION ${preload_folder}${folder} NAMELINK_SKIP)
endfunction()

# With these, a library tells of each child that will not load it.
set(watching errand.c escapes.c next.c order.c reach.c)
spur_add_preload(spur-functions "" ${watching} calls.c code.c jumps.c)
spur_add_preload(spur-memory "" ${watching} callers.c code.c memory.c)
# A sanitizer follows frame pointers from malloc() to the program, for its reports and suppressions.
target_compile_options(spur-memory PRIVATE -fno-omit-frame-pointer)
spur_add_preload(spur-locks "" ${watching} callers.c code.c locks.c)

find_path(LTTNG_HEADERS lttng/ust-ringbuffer-context.h)
if(NOT SPUR_LTTNG OR NOT LTTNG_HEADERS)
  message(STATUS "Building without spur record --lttng, which needs the headers of LTTng-UST")
  return()
endif()
spur_add_preload(lttng-ust-tracepoint /lttng lttng/tracepoints.c)
spur_add_preload(lttng-ust /lttng ${watching} lttng/channel.c lttng/common.c lttng/logs.c
                 lttng/notices.c lttng/providers.c lttng/state_dump.c)
target_compile_definitions(lttng-ust PRIVATE PRELOAD_GOES_BY_SONAME)
target_link_libraries(lttng-ust PRIVATE lttng-ust-tracepoint)
set_target_properties(lttng-ust lttng-ust-tracepoint PROPERTIES SOVERSION 1)
