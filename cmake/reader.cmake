# The library that reads, writes and questions traces.

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS
  src/base/*.c src/model/*.c src/columns/*.c src/import/*.c src/formats/*.c src/query/*.c src/api/*.c)
# libdw is loaded when it is first needed, so only its headers are wanted here.
option(SPUR_SYMBOLS "Read the symbols of programs, if libdw's headers are installed" ON)
check_include_file(elfutils/libdwelf.h SPUR_HAS_LIBDW)
list(APPEND library_sources src/symbols/demangle.c src/symbols/modules.c)
if(SPUR_SYMBOLS AND SPUR_HAS_LIBDW)
  list(APPEND library_sources src/symbols/binary.c src/symbols/lines.c)
else()
  unset(SPUR_HAS_LIBDW CACHE)
  list(APPEND library_sources src/symbols/absent.c)
  message(STATUS "Building without the names of functions, which need libdw")
endif()
set(reader_libraries Threads::Threads m zstd z bz2 lzma expat cbor ${CMAKE_DL_LIBS})
add_library(spur-objects OBJECT ${only_on_demand} ${library_sources} ${describing_sources})
target_include_directories(spur-objects PUBLIC include src)
target_link_libraries(spur-objects PUBLIC ${reader_libraries})
target_compile_options(spur-objects PRIVATE -fno-semantic-interposition)

add_library(spur SHARED ${only_on_demand} $<TARGET_OBJECTS:spur-objects>)
target_link_libraries(spur PRIVATE ${reader_libraries})

# One object in which only the public symbols stay global, so that no inner name can clash with
# one of the program that links it.
add_custom_command(OUTPUT spur-sealed.o
  COMMAND ${CMAKE_LINKER} -r -o spur-sealed.o $<TARGET_OBJECTS:spur-objects>
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden spur-sealed.o
  DEPENDS spur-objects $<TARGET_OBJECTS:spur-objects>
  COMMAND_EXPAND_LISTS)
add_library(spur-static STATIC ${only_on_demand} ${PROJECT_BINARY_DIR}/spur-sealed.o)
set_target_properties(spur-static PROPERTIES LINKER_LANGUAGE C)
target_link_libraries(spur-static PRIVATE ${reader_libraries})
spur_publish(spur spur)
