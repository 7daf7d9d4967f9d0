include(GNUInstallDirs)

find_program(GZIP gzip REQUIRED)
set(manual ${PROJECT_BINARY_DIR}/viewtide.1.gz)
add_custom_command(OUTPUT ${manual} DEPENDS deploy/viewtide.1
  COMMAND ${GZIP} -9nc ${PROJECT_SOURCE_DIR}/deploy/viewtide.1 > ${manual})
add_custom_target(manual ALL DEPENDS ${manual})
add_dependencies(viewtide manual)

install(TARGETS viewtide)
install(FILES ${manual} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES deploy/completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME viewtide)
install(FILES deploy/viewtide.service DESTINATION lib/systemd/system)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES deploy/alerts.yml deploy/kubernetes.yaml DESTINATION ${CMAKE_INSTALL_DOCDIR}/deploy)
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR} PATTERN .viewtide EXCLUDE)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Viewtide project")
set(CPACK_PACKAGE_DESCRIPTION
  "Keeps a collection equal to the result of an aggregation pipeline, deletes\nincluded, at a cost that follows the changes.")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/package)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DEPENDS ca-certificates)  # TLS trusts the system's roots unless the URI names others
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS tzdata)  # for `timezone`
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
