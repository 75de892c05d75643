# The reading library and the command.

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS
  src/base/*.c src/model/*.c src/formats/*.c src/query/*.c src/api/*.c)
add_library(spur-objects OBJECT ${library_sources})
target_include_directories(spur-objects PUBLIC include src)
target_link_libraries(spur-objects PUBLIC Threads::Threads m)

file(GLOB command_sources CONFIGURE_DEPENDS src/cli/*.c src/record/*.c)
add_executable(spur-command ${command_sources})
set_target_properties(spur-command PROPERTIES OUTPUT_NAME spur)
target_link_libraries(spur-command PRIVATE spur-objects $<TARGET_NAME_IF_EXISTS:spur-session>)
install(TARGETS spur-command)
install(DIRECTORY include/spur TYPE INCLUDE)
