include(CMakePackageConfigHelpers)

install(TARGETS hone honed hone-builder hone-runner hone-model hone-plugin-host COMPONENT programs)
install(DIRECTORY python/hone DESTINATION ${python_folder} COMPONENT programs PATTERN __pycache__ EXCLUDE)
install(DIRECTORY config/targets/ DESTINATION ${targets_folder} COMPONENT programs)
install(TARGETS hone_client hone_plugin_api EXPORT Hone)
install(DIRECTORY include/hone TYPE INCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Hone)
install(EXPORT Hone NAMESPACE Hone:: FILE HoneConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(HoneConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/HoneConfigVersion.cmake DESTINATION ${package_folder})

install(DIRECTORY examples config/ DESTINATION ${CMAKE_INSTALL_DATADIR}/hone PATTERN completion.bash EXCLUDE
        PATTERN __pycache__ EXCLUDE)
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/hone)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/hone RENAME copyright)
install(FILES config/honed.service DESTINATION ${CMAKE_INSTALL_DATADIR}/systemd/user)
foreach(program hone honed)
  install(FILES config/completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME ${program})
endforeach()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME hone)
set(CPACK_PACKAGE_CONTACT "The Hone project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Finds the fastest correct code for tensor kernels and models")
set(CPACK_PACKAGE_DESCRIPTION "A daemon that tunes kernels on one machine or many, and exports them as C libraries.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# lld links every export. qemu is only for checking code for AArch64 and Hexagon.
set(CPACK_DEBIAN_PACKAGE_DEPENDS lld-19)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS qemu-user)
include(CPack)
