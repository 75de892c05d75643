# spur view. Without libmicrohttpd, the command is built all the same and says what it lacks.

option(SPUR_VIEWER "Build spur view, if libmicrohttpd is there" ON)
find_path(MICROHTTPD_HEADERS microhttpd.h)
if(NOT SPUR_VIEWER OR NOT MICROHTTPD_HEADERS)
  return()
endif()

file(GLOB viewer_sources CONFIGURE_DEPENDS src/viewer/*.c)
file(GLOB web_files CONFIGURE_DEPENDS src/viewer/web/*)
add_custom_command(OUTPUT web_files.c
  COMMAND ${CMAKE_COMMAND} "-DFILES=${web_files}" -DOUTPUT=web_files.c
          -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${web_files} cmake/embed.cmake
  VERBATIM)
add_library(spur-viewer STATIC ${only_on_demand} ${viewer_sources} ${PROJECT_BINARY_DIR}/web_files.c)
target_include_directories(spur-viewer PRIVATE include src)
target_include_directories(spur-viewer SYSTEM PRIVATE ${MICROHTTPD_HEADERS})
target_compile_definitions(spur-viewer INTERFACE HAS_VIEWER)
target_link_libraries(spur-commands PUBLIC spur-viewer)
