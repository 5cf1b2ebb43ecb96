# These go beside the other tools.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# The whole program, which also writes a capture of its collection.
add_executable(stackout_capture ${PROJECT_SOURCE_DIR}/src/cli/main.c capture.c capture_file.c
                                capture_writer.c capturing_host.c)
target_link_libraries(stackout_capture PRIVATE stackout_core)
foreach(name live_host_create tracker_create tracker_rescan tracker_finish sampler_init sampler_poll
             sampler_set_file_end
             sampler_flush recording_output_begin recording_output_pause recording_output_resume)
  target_link_options(stackout_capture PRIVATE -Wl,--wrap=${name})
endforeach()

add_executable(replay_capture replay.c answers.c capture_file.c full_load.c replayed_host.c)
target_link_libraries(replay_capture PRIVATE stackout_core)
