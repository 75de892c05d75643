# Each tests/unit/test_*.c is a cmocka program. The other files there are shared by all of them.

enable_testing()
find_library(CMOCKA_LIBRARY cmocka)
if(NOT CMOCKA_LIBRARY)
  message(FATAL_ERROR "The unit tests need cmocka (Debian: libcmocka-dev)")
endif()

file(GLOB unit_tests CONFIGURE_DEPENDS tests/unit/test_*.c)
file(GLOB unit_support CONFIGURE_DEPENDS tests/unit/*.c)
list(FILTER unit_support EXCLUDE REGEX "/test_[^/]*$")
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source} ${unit_support})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_link_libraries(${name} PRIVATE spur-objects ${CMOCKA_LIBRARY})
  add_test(NAME ${name} COMMAND ${name})
endforeach()
