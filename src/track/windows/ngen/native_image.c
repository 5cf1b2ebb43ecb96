#include "track/windows/ngen/native_image.h"

#include <strings.h>

#include "base/glob.h"
#include "os/file_view.h"
#include "os/folder.h"
#include "os/windows/api.h"

/* Every .NET Framework from 4.0 to 4.8.1 goes by it. */
#define CLR_VERSION "v4.0.30319"

enum {
    /* A long assembly name is shortened to make its folder's, but keeps at least so much. */
    KEPT_NAME_LENGTH = 8,
};

static bool is_build_of(const struct module *module, const char *path)
{
    CLEANUP(file_view_close) struct file_view view = {0};
    struct pe_file file;
    struct error *error =
        file_view_open(path, &view) ?: pe_file_parse(view.bytes, view.size, PE_LAYOUT_FILE, &file);
    error_free(error);
    return !error && file.build_id.size == module->build_id.size &&
           memcmp(file.build_id.bytes, module->build_id.bytes, file.build_id.size) == 0;
}

/* An assembly's folder holds one folder for each of its builds. */
static char *search_assembly(const struct module *module, const char *assembly)
{
    CLEANUP(folder_names_deinit) folder_names builds = folder_list(assembly);
    array_each (build, &builds) {
        AUTO_FREE char *folder = heap_format("%s\\%s", assembly, *build);
        CLEANUP(folder_names_deinit) folder_names files = {0};
        if (**build != '.')
            files = folder_list(folder);
        array_each (file, &files) {
            AUTO_FREE char *path = heap_format("%s\\%s", folder, *file);
            if (api_same_name(*file, module_name(module)) && is_build_of(module, path))
                return heap_string(path);
        }
    }
    return NULL;
}

static char *search_cache(const struct module *module, const char *cache)
{
    const char *name = module_name(module);
    size_t length = MIN(strlen(name) - strlen(".ni.dll"), (size_t)KEPT_NAME_LENGTH);
    CLEANUP(folder_names_deinit) folder_names assemblies = folder_list(cache);
    char *found = NULL;
    array_each (assembly, &assemblies) {
        if (found || **assembly == '.' || strncasecmp(*assembly, name, length) != 0)
            continue;
        AUTO_FREE char *folder = heap_format("%s\\%s", cache, *assembly);
        found = search_assembly(module, folder);
    }
    return found;
}

struct error *native_image_find(const struct module *module, uint8_t word_size,
                                struct native_image *image)
{
    *image = (struct native_image){0};
    if (glob_matches("*\\NativeImages_v2.*", module->path, true))
        return error_new("the .NET Framework 2.0 to 3.5 cannot write PDBs for precompiled code");
    image->windows = api_windows_folder();
    image->framework = heap_format("%s\\Microsoft.NET\\Framework%s\\" CLR_VERSION, image->windows,
                                   word_size == 8 ? "64" : "");
    AUTO_FREE char *cache =
        heap_format("%s\\assembly\\NativeImages_" CLR_VERSION "_%d", image->windows, 8 * word_size);
    image->path = module->build_id.size ? search_cache(module, cache) : NULL;
    return image->path ? NULL
                       : error_new("ngen.exe is run only on the images in %s, and this build is "
                                   "not among them",
                                   cache);
}

void native_image_deinit(struct native_image *image)
{
    free(image->path);
    free(image->windows);
    free(image->framework);
}
