# The libraries of the Linux build.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(system REQUIRED IMPORTED_TARGET libbpf>=1.0 libdw libelf liblzma zlib)
find_library(IBERTY_LIBRARY iberty REQUIRED)
find_library(PFM_LIBRARY pfm REQUIRED)
target_link_libraries(stackout_core PUBLIC PkgConfig::system Threads::Threads ${IBERTY_LIBRARY}
                                           ${PFM_LIBRARY} ${CMAKE_DL_LIBS} m)
target_link_options(stackout_core PUBLIC -Wl,-z,relro,-z,now)

# The BPF programs, compiled by clang and embedded through skeleton headers.
find_program(CLANG_PROGRAM clang REQUIRED)
# Ubuntu's /usr/sbin/bpftool is a wrapper that fails unless it has a build for the running kernel.
file(GLOB kernel_tools /usr/lib/linux-tools/*)
find_program(BPFTOOL_PROGRAM bpftool HINTS ${kernel_tools} PATHS /usr/sbin REQUIRED)
set(generated ${CMAKE_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
foreach(program bpf/sampler uprobes/call_counter)
  set(bpf_source ${PROJECT_SOURCE_DIR}/src/capture/${program}.bpf.c)
  get_filename_component(name ${program} NAME)
  add_custom_command(
    OUTPUT ${generated}/${name}.skel.h
    COMMAND ${CLANG_PROGRAM} -target bpf -O2 -g -Wall -Wextra $<$<BOOL:${STACKOUT_WERROR}>:-Werror>
            -D__${CMAKE_SYSTEM_PROCESSOR}__
            -I${PROJECT_SOURCE_DIR}/src -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
            -ffile-prefix-map=${PROJECT_SOURCE_DIR}/= -MD -MF ${generated}/${name}.d
            -MT ${generated}/${name}.skel.h -c ${bpf_source} -o ${generated}/${name}.full.o
    # Linking drops the DWARF and keeps the BTF.
    COMMAND ${BPFTOOL_PROGRAM} gen object ${generated}/${name}.o ${generated}/${name}.full.o
    COMMAND ${BPFTOOL_PROGRAM} gen skeleton ${generated}/${name}.o name ${name}_bpf
            > ${generated}/${name}.skel.h
    DEPENDS ${bpf_source}
    DEPFILE ${generated}/${name}.d
    COMMAND_EXPAND_LISTS VERBATIM)
  target_sources(stackout_core PRIVATE ${generated}/${name}.skel.h)
  list(APPEND skeletons ${generated}/${name}.skel.h)
endforeach()
add_custom_target(skeletons DEPENDS ${skeletons})
target_include_directories(stackout_core SYSTEM PRIVATE ${generated})
