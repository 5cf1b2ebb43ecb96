pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

# Each NAME_test.c under unit/ is one cmocka program.
file(GLOB_RECURSE units CONFIGURE_DEPENDS unit/*_test.c)
foreach(source ${units})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE stackout_core PkgConfig::cmocka)
  target_compile_definitions(${name} PRIVATE TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
  add_test(NAME ${name} COMMAND ${name})
endforeach()

# Each tools/NAME.c exposes one layer to the pytest suite, which compares it with other tools.
file(GLOB tools CONFIGURE_DEPENDS tools/*.c)
foreach(source ${tools})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE stackout_core)
endforeach()
find_library(ZYDIS_LIBRARY Zydis REQUIRED)
target_link_libraries(compare_decoder PRIVATE ${ZYDIS_LIBRARY})

add_subdirectory(tools/replay)
