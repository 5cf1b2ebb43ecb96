#include "format/seekable_input.h"

#include <errno.h>

#include "format/file_kind.h"
#include "os/os.h"

/* Only the start of a foreign stream is copied: that names its kind, and it may have no end. */
static struct error *copy(FILE *source, const char *scratch_stem, FILE **scratch)
{
    TRY(os_file_create_scratch(scratch_stem, scratch));
    uint8_t bytes[FILE_KIND_PREFIX_SIZE];
    size_t size = fread(bytes, 1, sizeof(bytes), source);
    const struct file_kind *kind = file_kind_of(bytes, size);
    bool is_wanted = kind && kind->is_input;
    while (size && fwrite(bytes, 1, size, *scratch) == size && is_wanted)
        size = fread(bytes, 1, sizeof(bytes), source);
    return fflush(*scratch) != 0 || ferror(*scratch) ? error_system(errno, "keeping a copy") : NULL;
}

struct error *seekable_input_open(const char *path, const char *scratch_stem,
                                  const char *how_to_move, FILE **file)
{
    bool is_standard = standard_input_is_named(path);
    TRY(is_standard ? standard_input_open(file) : os_file_open(path, file));
    if (standard_input_is_sequential(*file)) {
        AUTO_FCLOSE FILE *source = *file;
        *file = NULL;
        struct error *error = copy(source, scratch_stem, file);
        if (error)
            return error_add(error, "a pipe is copied to a scratch file: %s a folder with room",
                             how_to_move);
        if (ferror(source))
            return error_system(errno, "reading it");
        TRY(is_standard ? standard_input_replace(*file) : NULL);
    }
    rewind(*file);
    return NULL;
}

struct cursor seekable_input_read(FILE *stream, uint64_t offset, size_t size,
                                  struct buffer *scratch)
{
    scratch->size = 0;
    uint8_t *bytes = buffer_extend(scratch, size);
    bool is_there = fseeko64(stream, (int64_t)offset, SEEK_SET) == 0;
    return cursor_over(bytes, is_there ? fread(bytes, 1, size, stream) : 0);
}
