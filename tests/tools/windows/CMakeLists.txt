# Each NAME.c is a Windows program that exposes one layer to the pytest suite.
file(GLOB tools CONFIGURE_DEPENDS *.c)
foreach(source ${tools})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE stackout_core)
endforeach()

# The whole program, with a fake in place of Windows' tracing calls.
file(GLOB fake_etw CONFIGURE_DEPENDS fake_etw/*.c)
add_executable(stackout_fake_etw ${PROJECT_SOURCE_DIR}/src/cli/main.c ${fake_etw})
target_link_libraries(stackout_fake_etw PRIVATE stackout_core)
foreach(name api_find __imp_OpenProcess __imp_QueryFullProcessImageNameW members_start
             workload_start etw_stack_rundown_main native_call_argument)
  target_link_options(stackout_fake_etw PRIVATE -Wl,--wrap=${name})
endforeach()

# And with a WinHTTP that has an account to log on with, and whose WPAD stays off the network.
add_executable(stackout_fake_winhttp ${PROJECT_SOURCE_DIR}/src/cli/main.c fake_winhttp/calls.c)
target_link_libraries(stackout_fake_winhttp PRIVATE stackout_core)

# The suspend engine, on a model of Windows' scheduler.
file(GLOB simulate_server CONFIGURE_DEPENDS simulate_server/*.c)
add_executable(simulate_server ${simulate_server})
target_link_libraries(simulate_server PRIVATE stackout_core)
