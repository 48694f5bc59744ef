# What is installed, and the two Debian packages: meshplan-cli needs no display library, and meshplan adds the window.
find_program(GZIP gzip REQUIRED)
function(install_zipped source name destination component)
    set(zipped ${CMAKE_CURRENT_BINARY_DIR}/${component}/${name}.gz)
    file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${component})
    execute_process(COMMAND ${GZIP} -9nc ${CMAKE_CURRENT_SOURCE_DIR}/${source} OUTPUT_FILE ${zipped})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
    install(FILES ${zipped} DESTINATION ${destination} COMPONENT ${component})
endfunction()

function(install_program name component)
    set(docs ${CMAKE_INSTALL_DATADIR}/doc/${name})
    install(TARGETS ${name} COMPONENT ${component})
    install(FILES copyright DESTINATION ${docs} COMPONENT ${component})
    install_zipped(${name}.1 ${name}.1 ${CMAKE_INSTALL_MANDIR}/man1 ${component})
    install_zipped(../CHANGELOG.md changelog ${docs} ${component})
endfunction()

install_program(meshplan-cli cli)
install(DIRECTORY ../docs DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/meshplan-cli COMPONENT cli)
install(FILES ../README.md DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/meshplan-cli COMPONENT cli)
install(FILES ../docs/plan.schema.json DESTINATION ${CMAKE_INSTALL_DATADIR}/meshplan COMPONENT cli)
install(FILES completion.bash RENAME meshplan-cli DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        COMPONENT cli)
if(MESHPLAN_WINDOW)
    set(id org.meshplan.meshplan)
    install_program(meshplan window)
    install(FILES ${id}.desktop DESTINATION ${CMAKE_INSTALL_DATADIR}/applications COMPONENT window)
    install(FILES ${id}.metainfo.xml DESTINATION ${CMAKE_INSTALL_DATADIR}/metainfo COMPONENT window)
    install(FILES ${id}.xml DESTINATION ${CMAKE_INSTALL_DATADIR}/mime/packages COMPONENT window)
    install(FILES ../resources/icons/meshplan.svg DESTINATION ${CMAKE_INSTALL_DATADIR}/icons/hicolor/scalable/apps
            COMPONENT window)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "meshplan maintainers <maintainers@meshplan.invalid>")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "planner for large-model training jobs on Slurm")
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_CLI_PACKAGE_NAME meshplan-cli)
set(CPACK_DEBIAN_CLI_PACKAGE_DEPENDS shfmt)
set(CPACK_DEBIAN_CLI_PACKAGE_RECOMMENDS openssh-client)
set(CPACK_DEBIAN_CLI_DESCRIPTION "Checks whether a NeMo or Megatron-Bridge job will start and fit, estimates
its speed, finds the best layout, writes the job and submits it.
This package has the command line, which needs no display.")
set(CPACK_DEBIAN_WINDOW_PACKAGE_NAME meshplan)
# Qt loads its platform and SVG plugins at run time, where dpkg-shlibdeps does not see them.
set(CPACK_DEBIAN_WINDOW_PACKAGE_DEPENDS
    "meshplan-cli (= ${PROJECT_VERSION}), qt6-qpa-plugins, libqt6svg6, fonts-dejavu-core")
set(CPACK_DEBIAN_WINDOW_DESCRIPTION "Shows at once whether a NeMo or Megatron-Bridge job will start, whether it
fits and how fast it runs, and submits it over SSH with one click.
This package has the window.")
include(CPack)
