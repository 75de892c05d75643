# The tracer, and the part of it that the command shares.

file(GLOB session_sources CONFIGURE_DEPENDS src/tracer/core/*.c src/tracer/linux/*.c)
set(member_sources context.c dispatch.c dynamic.c dynamic_classes.c emit.c hooks.c member.c naming.c
  plan.c registration.c standalone.c timed_spans.c writer.c)
list(TRANSFORM member_sources PREPEND ${PROJECT_SOURCE_DIR}/src/tracer/linux/)
# The reading library has these too, to describe firmware, and the command takes them from there.
file(GLOB describing_sources CONFIGURE_DEPENDS src/tracer/core/log.c src/tracer/metadata/*.c)
list(REMOVE_ITEM session_sources ${member_sources} ${describing_sources})

add_library(spur-session OBJECT ${only_on_demand} ${session_sources})
add_library(spur-member OBJECT ${only_on_demand} ${member_sources} ${describing_sources})
foreach(part spur-session spur-member)
  target_include_directories(${part} PRIVATE include src)
endforeach()
# musl-gcc searches only musl's own headers, and the kernel's lie among the host's.
include(CheckIncludeFile)
check_include_file(linux/futex.h SPUR_HAS_KERNEL_HEADERS)
if(NOT SPUR_HAS_KERNEL_HEADERS AND NOT CMAKE_CROSSCOMPILING)
  file(GLOB host_folders /usr/include/${CMAKE_SYSTEM_PROCESSOR}-linux-gnu*)
  foreach(folder /usr/include ${host_folders})
    target_compile_options(spur-session PRIVATE -idirafter${folder})
    target_compile_options(spur-member PRIVATE -idirafter${folder})
  endforeach()
endif()
option(SPUR_ALIGNED_FIELDS "Record naturally aligned fields in place of packed ones" OFF)
target_compile_definitions(spur-session PRIVATE SPUR_ALIGNED_FIELDS=$<BOOL:${SPUR_ALIGNED_FIELDS}>)

set(tracer_objects $<TARGET_OBJECTS:spur-session> $<TARGET_OBJECTS:spur-member>)
add_library(spur-tracer SHARED ${only_on_demand} ${tracer_objects})
add_library(spur-tracer-static STATIC ${only_on_demand} ${tracer_objects})
foreach(library spur-tracer spur-tracer-static)
  target_link_libraries(${library} PRIVATE Threads::Threads)
endforeach()
spur_publish(spur-tracer tracer)
# nodelete: a recording outlasts the plug-in that brought the tracer in.
# now: a signal handler's event must not be the one that binds a symbol.
target_link_options(spur-tracer PRIVATE LINKER:-z,nodelete LINKER:-z,now)
