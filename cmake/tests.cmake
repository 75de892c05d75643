# Each tests/unit/test_*.c is a cmocka program. The other files there are shared by all of them.

enable_testing()
find_library(CMOCKA_LIBRARY cmocka)
if(NOT CMOCKA_LIBRARY)
  message(FATAL_ERROR "The unit tests need cmocka (Debian: libcmocka-dev)")
endif()

file(GLOB unit_tests CONFIGURE_DEPENDS tests/unit/test_*.c)
file(GLOB unit_support CONFIGURE_DEPENDS tests/unit/*.c)
list(FILTER unit_support EXCLUDE REGEX "/test_[^/]*$")
add_library(test-support OBJECT ${unit_support})
target_link_libraries(test-support PRIVATE spur-objects)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_link_libraries(${name} PRIVATE test-support spur-objects ${CMOCKA_LIBRARY})
  add_test(NAME ${name} COMMAND ${name})
endforeach()

# The command again, with allocations and writes that fail on request.
get_target_property(command_sources spur-command SOURCES)
get_target_property(command_libraries spur-command LINK_LIBRARIES)
add_executable(spur-failing tests/programs/failing.c ${command_sources})
target_link_libraries(spur-failing PRIVATE ${command_libraries})
foreach(name malloc calloc realloc posix_memalign strdup strndup asprintf pthread_create
             write pwrite64 copy_file_range fsync)
  target_link_options(spur-failing PRIVATE -Wl,--wrap=${name})
endforeach()

# Each tests/fuzz/fuzz_*.c is a libFuzzer target.
if(SPUR_FUZZ)
  list(FILTER command_sources EXCLUDE REGEX "/src/cli/")
  add_library(fuzz-support OBJECT tests/fuzz/harness.c ${command_sources})
  target_link_libraries(fuzz-support PUBLIC ${command_libraries})
  target_compile_options(test-support PRIVATE -fno-sanitize=fuzzer-no-link)
  add_custom_target(fuzzers)
  file(GLOB fuzzers CONFIGURE_DEPENDS tests/fuzz/fuzz_*.c)
  foreach(source ${fuzzers})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE fuzz-support test-support ${command_libraries}
                          ${CMOCKA_LIBRARY} -fsanitize=fuzzer)
    add_dependencies(fuzzers ${name})
  endforeach()
endif()
