# Installs cmake/NAME.pc.in. It is filled in when installing, because the prefix may be given only
# then.
function(install_pkg_config name)
  install(CODE "
    get_filename_component(prefix \"\${CMAKE_INSTALL_PREFIX}\" ABSOLUTE)
    get_filename_component(includedir \"${CMAKE_INSTALL_INCLUDEDIR}\" ABSOLUTE BASE_DIR \"\${prefix}\")
    get_filename_component(libdir \"${CMAKE_INSTALL_LIBDIR}\" ABSOLUTE BASE_DIR \"\${prefix}\")
    set(version ${PROJECT_VERSION})
    configure_file(\"${PROJECT_SOURCE_DIR}/cmake/${name}.pc.in\"
      \"${PROJECT_BINARY_DIR}/${name}.pc\" @ONLY)")
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
