#include "process/windows/exports.h"

#include "format/pe/pe_exports.h"

enum {
    HEADER_BYTES = 4096,
    MAX_IMAGE = 256 << 20,
};

bool remote_find_exports(const struct remote *remote, uint64_t base, const char *const *names,
                         size_t count, uint64_t *addresses)
{
    uint8_t header[HEADER_BYTES];
    struct pe_file file;
    if (!remote_read(remote, base, header, sizeof(header)))
        return false;
    struct error *error = pe_file_parse(header, sizeof(header), PE_LAYOUT_MEMORY, &file);
    error_free(error);
    if (error)
        return false;
    /* Linkers put the tables and the names inside the directory, so the rest may stay zero. */
    struct pe_range exports = file.directories[PE_DIRECTORY_EXPORT];
    file.size = (size_t)exports.address + exports.size;
    if (!exports.size || file.size > MAX_IMAGE)
        return false;
    AUTO_FREE uint8_t *image = heap_allocate(1, file.size + 1);
    if (!remote_read(remote, base + exports.address, image + exports.address, exports.size))
        return false;
    file.bytes = image;
    for (size_t index = 0; index < count; index++) {
        uint32_t address = pe_exports_find(&file, names[index]);
        addresses[index] = address ? base + address : 0;
    }
    return true;
}
