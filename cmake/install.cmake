# What make install installs, but for the bare-metal sources.

# It is filled in when installing, because the prefix may be given only then.
function(install_pkg_config name)
  install(CODE "
    get_filename_component(prefix \"\${CMAKE_INSTALL_PREFIX}\" ABSOLUTE)
    get_filename_component(includedir \"${CMAKE_INSTALL_INCLUDEDIR}\" ABSOLUTE BASE_DIR \"\${prefix}\")
    get_filename_component(libdir \"${CMAKE_INSTALL_LIBDIR}\" ABSOLUTE BASE_DIR \"\${prefix}\")
    if(NOT prefix STREQUAL /usr)
      set(run_path [[ -Wl,-rpath,\${libdir}]])
    endif()
    set(version ${PROJECT_VERSION})
    set(folder \"\$ENV{DESTDIR}\${libdir}/pkgconfig\")
    list(APPEND CMAKE_INSTALL_MANIFEST_FILES \"\${libdir}/pkgconfig/${name}.pc\")
    foreach(path prefix includedir libdir)
      string(REPLACE [[ ]] [[\\ ]] \${path} \"\${\${path}}\")
    endforeach()
    configure_file(\"${PROJECT_SOURCE_DIR}/cmake/${name}.pc.in\" \"\${folder}/${name}.pc\" @ONLY)")
endfunction()

install(TARGETS spur-tracer spur-tracer-static EXPORT spur)
install_pkg_config(spur-tracer)
install(DIRECTORY include/spur TYPE INCLUDE PATTERN spur.h EXCLUDE PATTERN arrow.h EXCLUDE)
install(FILES man/spur-tracer.3 DESTINATION ${CMAKE_INSTALL_MANDIR}/man3)
if(has_reader)
  install(FILES include/spur/spur.h include/spur/arrow.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/spur)
  install(FILES man/spur.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES man/libspur.3 DESTINATION ${CMAKE_INSTALL_MANDIR}/man3)
  install(TARGETS spur spur-static EXPORT spur)
  install(TARGETS spur-command)
  install_pkg_config(spur)
endif()

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/spur)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(spur-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT spur NAMESPACE spur:: FILE spur-targets.cmake DESTINATION ${config_folder})
install(FILES cmake/spur-config.cmake ${PROJECT_BINARY_DIR}/spur-config-version.cmake
        DESTINATION ${config_folder})

# In the checkout's layout, so that the links between them hold.
install(FILES README.md CHANGELOG.md CONTRIBUTING.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)
# The other files that the pages link to. A source package may lack the tests.
install(DIRECTORY src/tracer/core src/tracer/linux DESTINATION ${CMAKE_INSTALL_DOCDIR}/src/tracer
        FILES_MATCHING PATTERN *.h)
install(FILES src/tracer/bare/writer.c DESTINATION ${CMAKE_INSTALL_DOCDIR}/src/tracer/bare)
install(FILES include/spur/bare-abi.h include/spur/control.h
        DESTINATION ${CMAKE_INSTALL_DOCDIR}/include/spur)
install(FILES tests/releases/README.md DESTINATION ${CMAKE_INSTALL_DOCDIR}/tests/releases OPTIONAL)
if(TARGET manual)
  install(DIRECTORY ${manual_folder}/ DESTINATION ${CMAKE_INSTALL_MANDIR}/man1
          FILES_MATCHING PATTERN *.1)
  install(FILES ${manual_folder}/spur.bash RENAME spur
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  install(FILES ${manual_folder}/_spur DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
endif()
