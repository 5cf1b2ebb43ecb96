#include "analysis/system_code.h"

#include <string.h>

#include "base/glob.h"
#include "base/heap.h"

/* Before 2.34, glibc's files carried its version, as in libc-2.31.so. */
static const char *const linux_patterns[] = {
    "[vdso*]",         "[vsyscall]",     "ld.so*",
    "ld-linux*.so*",   "ld-2.*.so*",     "ld-musl-*.so*",
    "libc.musl-*.so*", "libc.so*",       "libc-2.*.so*",
    "libm.so*",        "libm-2.*.so*",   "libmvec.so*",
    "libmvec-2.*.so*", "libpthread.so*", "libpthread-2.*.so*",
    "libdl.so*",       "libdl-2.*.so*",  "librt.so*",
    "librt-2.*.so*",   "libresolv.so*",  "libresolv-2.*.so*",
    "libnss_*.so*",    "libstdc++.so*",  "libc++.so*",
    "libc++abi.so*",   "libgcc_s.so*",   "libgcc_s-*.so*",
    "libatomic.so*",
};

/* Runtimes that ship beside a program, and the core of Windows wherever Wine keeps it. */
static const char *const windows_patterns[] = {
    "ntdll.dll",        "kernel32.dll",  "kernelbase.dll", "wow64*.dll",     "ucrtbase*.dll",
    "api-ms-win-*.dll", "msvcrt.dll",    "msvcr??.dll",    "msvcr1??.dll",   "msvcr*0d.dll",
    "msvcp??.dll",      "msvcp1??*.dll", "vcruntime*.dll", "concrt1??*.dll",
};

static const char *const mingw_patterns[] = {
    "libstdc++-6.dll",
    "libc++.dll",
    "libgcc_s_*.dll",
    "libwinpthread-1.dll",
};

/* Microsoft's code that counts as a program's own. */
static const char *const mfc_paths[] = {"*\\mfc?0*.dll", "*\\mfc1?0*.dll"};

static const char *const windows_folders[] = {
    "/windows/*",
    "/winnt/*",
    "/systemroot/*",
    "%systemroot%/*",
};

/* What runs from these parts of the Windows folder was put there by its users. */
static const char *const user_folders[] = {
    "*/temporary asp.net files/*", "*/temp/*", "*/systemtemp/*", "*/appdata/*", "*/assembly/*",
};

/* The .NET Framework's own assemblies share the assembly cache with everyone else's. */
static const char *const framework_patterns[] = {"mscorlib.*", "system.*", "microsoft.*"};

#define IS_ONE_OF(patterns, text, any_case) is_one_of(patterns, COUNT_OF(patterns), text, any_case)

static bool is_one_of(const char *const *patterns, size_t count, const char *text, bool any_case)
{
    for (size_t index = 0; index < count; index++) {
        if (glob_matches(patterns[index], text, any_case))
            return true;
    }
    return false;
}

/* Skips C:, \??\C: or \Device\HarddiskVolume2. */
static const char *below_volume(const char *path)
{
    const char *colon = strchr(path, ':');
    if (colon)
        return colon + 1;
    return glob_matches("/device/*/*", path, true) ? strchr(path + strlen("/device/"), '/') : path;
}

static bool is_part_of_windows(const struct module *module)
{
    AUTO_FREE char *path = heap_string(module->path);
    for (char *at = path; (at = strchr(at, '\\'));)
        *at = '/';
    if (!IS_ONE_OF(windows_folders, below_volume(path), true))
        return false;
    if (!IS_ONE_OF(user_folders, path, true))
        return true;
    return IS_ONE_OF(framework_patterns, module_name(module), true);
}

bool system_code_has_monitors(const struct module *module)
{
    const struct runtime_type *type =
        runtime_type_by_number(module->host_of) ?: runtime_type_by_library(module_name(module));
    return type && type->has_monitors;
}

static bool matches_name_or_path(const char *patterns, const struct module *module, bool any_case)
{
    return glob_matches_any(patterns, module_name(module), any_case) ||
           (patterns && strchr(patterns, '/') &&
            glob_matches_any(patterns, module->path, any_case));
}

const struct runtime_type *system_code_runtime_of(const struct module *module)
{
    runtime_each (type) {
        if (matches_name_or_path(type->system_libraries, module, module_is_pe(module)))
            return type;
    }
    return runtime_type_by_number(module->host_of);
}

bool system_code_is_microsofts(const struct module *module)
{
    const char *name = module_name(module);
    if (IS_ONE_OF(windows_patterns, name, true) || IS_ONE_OF(mfc_paths, module->path, true))
        return true;
    runtime_each (type) {
        if (glob_matches_any(type->microsoft_images, name, true) ||
            glob_matches_any(type->microsoft_images, module->path, true))
            return true;
    }
    if (!is_part_of_windows(module))
        return false;
    /* Other vendors install drivers and libraries there too. Windows' own images name their PDBs
     * without a folder, whereas a linker writes the whole path by default. */
    if (module->debug_path)
        return !strpbrk(module->debug_path, "\\/") ||
               glob_matches("*\\microsoft.net\\*", module->path, true);
    return !glob_matches("*.sys", name, true);
}

bool system_code_includes(const struct module *module)
{
    if (module->kind == MODULE_KERNEL)
        return true;
    const struct runtime_type *type = runtime_type_by_number(module->runtime);
    if (type)
        return strcmp(module->path, type->module.path) == 0 ||
               matches_name_or_path(type->system_packages, module, type->packages_ignore_case);
    if (system_code_runtime_of(module))
        return true;
    if (!module_is_pe(module))
        return IS_ONE_OF(linux_patterns, module_name(module), false);
    return IS_ONE_OF(windows_patterns, module_name(module), true) ||
           IS_ONE_OF(mingw_patterns, module_name(module), true) || is_part_of_windows(module);
}

enum code_origin system_code_origin_of(const struct module *module)
{
    const struct runtime_type *type = runtime_type_by_number(module->runtime);
    if (!type || !type->installed_packages)
        return ORIGIN_UNKNOWN;
    return matches_name_or_path(type->installed_packages, module, type->packages_ignore_case)
               ? ORIGIN_INSTALLED_PACKAGE
               : ORIGIN_APPLICATION;
}
