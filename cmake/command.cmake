# The command, and its manual pages and completion.

include(cmake/kernel.cmake)
file(GLOB command_sources CONFIGURE_DEPENDS src/cli/*.c src/record/*.c src/transport/*.c
     src/preload/reach.c)
list(FILTER command_sources EXCLUDE REGEX "/src/cli/main.c$")
add_library(spur-commands OBJECT ${only_on_demand} ${command_sources} ${kernel_sources})
target_link_libraries(spur-commands PUBLIC spur-objects spur-kernel-libraries)
# The rows of an option table leave out what they do not need.
target_compile_options(spur-commands PRIVATE -Wno-missing-field-initializers)
include(cmake/viewer.cmake)

# What a program with the commands links. Objects are not passed on by the libraries that use them.
set(command_libraries spur-commands spur-objects spur-session)
add_executable(spur-command ${only_on_demand} src/cli/main.c)
set_target_properties(spur-command PROPERTIES OUTPUT_NAME spur)
target_link_libraries(spur-command PRIVATE ${command_libraries})

if(is_top_level AND (NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR))
  file(GLOB manual_sources CONFIGURE_DEPENDS src/manual/*.c)
  add_executable(spur-manual ${manual_sources})
  target_link_libraries(spur-manual PRIVATE ${command_libraries})
  set(manual_folder ${PROJECT_BINARY_DIR}/manual)
  file(MAKE_DIRECTORY ${manual_folder})
  add_custom_command(OUTPUT ${manual_folder}/_spur COMMAND spur-manual DEPENDS spur-manual
                     WORKING_DIRECTORY ${manual_folder})
  add_custom_target(manual ALL DEPENDS ${manual_folder}/_spur)
endif()
