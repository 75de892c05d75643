# The library, the command and the examples that use the library.

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS
  src/base/*.c src/model/*.c src/formats/*.c src/query/*.c src/api/*.c)
add_library(spur-objects OBJECT ${library_sources} ${describing_sources})
target_include_directories(spur-objects PUBLIC include src)
target_link_libraries(spur-objects PUBLIC Threads::Threads m zstd z bz2 lzma crypto expat cbor)
target_compile_options(spur-objects PRIVATE -fno-semantic-interposition)

add_library(spur SHARED)
target_link_libraries(spur PRIVATE spur-objects)
target_include_directories(spur INTERFACE include)
set_target_properties(spur PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

# One object in which only the public symbols stay global, so that no inner name can clash with
# one of the program that links it.
add_custom_command(OUTPUT spur-sealed.o
  COMMAND ${CMAKE_LINKER} -r -o spur-sealed.o $<TARGET_OBJECTS:spur-objects>
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden spur-sealed.o
  DEPENDS spur-objects $<TARGET_OBJECTS:spur-objects>
  COMMAND_EXPAND_LISTS)
add_library(spur-static STATIC ${PROJECT_BINARY_DIR}/spur-sealed.o)
set_target_properties(spur-static PROPERTIES OUTPUT_NAME spur LINKER_LANGUAGE C)

file(GLOB command_sources CONFIGURE_DEPENDS src/cli/*.c src/record/*.c src/transport/*.c)
include(cmake/kernel.cmake)
add_executable(spur-command ${command_sources} ${kernel_sources})
set_target_properties(spur-command PROPERTIES OUTPUT_NAME spur)
target_link_libraries(spur-command PRIVATE spur-objects spur-session ssl spur-kernel-libraries)

foreach(example sum write)
  add_executable(example-${example} examples/${example}.c)
  target_link_libraries(example-${example} PRIVATE spur)
endforeach()

install(TARGETS spur-command spur spur-static)
install(DIRECTORY include/spur TYPE INCLUDE)
install_pkg_config(spur)
