# Makes public libraries of the targets NAME and NAME-static: spur::SHORT and spur::SHORT-static.
# The shared one exports what cmake/NAME.map lists. Its soname never changes, since no release breaks
# a program.
function(spur_publish name short)
  set(symbols ${PROJECT_SOURCE_DIR}/cmake/${name}.map)
  set_target_properties(${name} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 1
                                           LINK_DEPENDS ${symbols})
  target_link_options(${name} PRIVATE LINKER:--version-script=${symbols})
  set_target_properties(${name}-static PROPERTIES OUTPUT_NAME ${name})
  foreach(suffix "" -static)
    add_library(spur::${short}${suffix} ALIAS ${name}${suffix})
    set_target_properties(${name}${suffix} PROPERTIES EXPORT_NAME ${short}${suffix})
    target_include_directories(${name}${suffix} INTERFACE
      $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
      $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  endforeach()
  if(NOT is_top_level)
    # What the outer project's programs need to run, if it was built for them.
    install(TARGETS ${name} LIBRARY NAMELINK_SKIP OPTIONAL)
  endif()
endfunction()
