# The libraries of the Windows build. The headers declare only what Server 2008 has.
target_compile_definitions(stackout_core PUBLIC _WIN32_WINNT=0x0600 WIN32_LEAN_AND_MEAN UNICODE
                                                PSAPI_VERSION=1 _POSIX_THREAD_SAFE_FUNCTIONS)
target_include_directories(stackout_core PUBLIC src/os/windows)
target_link_libraries(stackout_core PUBLIC z psapi uuid supc++ ssp)
target_link_options(stackout_core PUBLIC -static -Wl,--stack,0x800000,--dynamicbase,--nxcompat)
# An older Windows then refuses the program as a whole, and not for some missing function.
target_link_options(stackout_core PUBLIC -Wl,--major-subsystem-version,6,--minor-subsystem-version,0)

enable_language(RC)
configure_file(src/os/windows/stackout.rc.in stackout.rc @ONLY)
set(resources ${PROJECT_BINARY_DIR}/stackout.rc)
set_source_files_properties(
  ${resources} PROPERTIES OBJECT_DEPENDS ${PROJECT_SOURCE_DIR}/src/os/windows/stackout.manifest)
