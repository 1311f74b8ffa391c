# `cmake --install build`, and the Debian package that `cpack` makes in the build folder.
include(GNUInstallDirs)

set(manpage ${PROJECT_BINARY_DIR}/tracedock.1)
add_custom_command(
  OUTPUT ${manpage}.gz
  BYPRODUCTS ${manpage}
  COMMAND ${CMAKE_CURRENT_LIST_DIR}/manpage.sh $<TARGET_FILE:tracedock> ${manpage}
  COMMAND gzip --best --force --keep --no-name ${manpage}
  DEPENDS tracedock ${CMAKE_CURRENT_LIST_DIR}/manpage.sh
  VERBATIM)
add_custom_target(manpage ALL DEPENDS ${manpage}.gz)

# The map shows what static libraries gave the program, which a test compares with cmake/copyright.
target_link_options(tracedock PRIVATE LINKER:-Map=${PROJECT_BINARY_DIR}/tracedock.map)

install(TARGETS tracedock)
install(FILES ${manpage}.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES README.md LICENSE cmake/copyright TYPE DOC)
install(DIRECTORY docs TYPE DOC PATTERN *.py EXCLUDE PATTERN __pycache__ EXCLUDE)
set(shared ${CMAKE_INSTALL_DATADIR}/tracedock)
install(DIRECTORY deploy/grafana/dashboards deploy/grafana/provisioning DESTINATION ${shared}/grafana)
install(DIRECTORY deploy/ci deploy/recipes DESTINATION ${shared})
install(FILES deploy/logins.sql deploy/archive.conf DESTINATION ${shared})
install(FILES deploy/prometheus/alerts.yml DESTINATION ${shared}/prometheus)
install(PROGRAMS deploy/hooks/record.sh deploy/hooks/record.ps1 DESTINATION ${shared}/hooks)
# The manual links to these files as ../deploy/...
file(RELATIVE_PATH shared_from_manual /${CMAKE_INSTALL_DOCDIR} /${shared})
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/manual)
file(CREATE_LINK ${shared_from_manual} ${PROJECT_BINARY_DIR}/manual/deploy SYMBOLIC)
install(DIRECTORY ${PROJECT_BINARY_DIR}/manual/ TYPE DOC)
# Not CMAKE_INSTALL_LIBDIR, which may name an architecture's folder that systemd does not search.
install(DIRECTORY deploy/systemd/ DESTINATION lib/systemd/system)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The tracedock project" CACHE STRING "The package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "device traces in PostgreSQL, and a performance gate")
set(CPACK_PACKAGE_DESCRIPTION
    "Loads OpenHarmony and Linux traces into PostgreSQL, directly or through\nKafka, and gates builds on them.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS postgresql-client)
include(CPack)
