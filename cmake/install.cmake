# What is installed. scripts/package adds the notices of the libraries.
install(TARGETS stackout)
install(FILES LICENSE README.md CHANGELOG.md CONTRIBUTING.md SECURITY.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
if(WIN32 OR STACKOUT_FUZZ)
  return()
endif()

set(manual ${PROJECT_BINARY_DIR}/stackout.1)
add_custom_command(
  OUTPUT ${manual}
  COMMAND ${PROJECT_SOURCE_DIR}/packaging/manual.sh $<TARGET_FILE:stackout> ${manual}
  DEPENDS stackout packaging/manual.sh
  VERBATIM)
add_custom_target(manual ALL DEPENDS ${manual})
install(FILES ${manual} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

set(data ${CMAKE_INSTALL_DATADIR})
install(FILES packaging/completions/stackout.bash DESTINATION ${data}/bash-completion/completions
        RENAME stackout)
install(FILES packaging/completions/_stackout DESTINATION ${data}/zsh/vendor-completions)
install(FILES packaging/completions/stackout.fish DESTINATION ${data}/fish/vendor_completions.d)
install(FILES packaging/stackout-agent@.service DESTINATION lib/systemd/system)
