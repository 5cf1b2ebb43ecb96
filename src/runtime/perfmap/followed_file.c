#include "runtime/perfmap/followed_file.h"

#include <string.h>

#include "os/os.h"

struct error *followed_file_open(struct followed_file *file, struct live_process *process,
                                 const char *path)
{
    *file = (struct followed_file){process, .path = heap_string(path)};
    return live_open_file(process, path, &file->stream, &file->status);
}

/* It leaves the stream after those bytes. */
static bool has_bytes_at(FILE *stream, uint64_t offset, const struct buffer *expected)
{
    uint8_t found[FOLLOWED_FILE_WINDOW];
    return fseek(stream, (long)offset, SEEK_SET) == 0 &&
           (!expected->size || (fread(found, 1, expected->size, stream) == expected->size &&
                                memcmp(found, expected->bytes, expected->size) == 0));
}

enum followed_change followed_file_check(struct followed_file *file)
{
    FILE *stream;
    struct live_file_status now;
    error_free(live_open_file(file->process, file->path, &stream, &now));
    if (!stream)
        return FOLLOWED_APPENDED;
    fclose(file->stream);
    file->stream = stream;
    struct live_file_status before = file->status;
    file->status = now;
    /* An append sets the time first and the size next, so one such reading proves nothing. */
    bool has_same_size = now.size == before.size;
    bool is_overwritten = has_same_size && file->is_in_doubt;
    file->is_in_doubt = has_same_size && now.modified != before.modified;
    if (!is_overwritten && now.inode == before.inode && has_bytes_at(stream, 0, &file->head) &&
        has_bytes_at(stream, file->offset - file->tail.size, &file->tail))
        return file->is_in_doubt ? FOLLOWED_IN_DOUBT : FOLLOWED_APPENDED;
    file->offset = file->head.size = file->tail.size = 0;
    file->is_in_doubt = false;
    (void)fseek(stream, 0, SEEK_SET);
    return FOLLOWED_REWRITTEN;
}

size_t followed_file_read(struct followed_file *file, uint8_t *into, size_t size)
{
    clearerr(file->stream);
    size = fread(into, 1, size, file->stream);
    if (!size)
        return 0;
    file->offset += size;
    buffer_append(&file->head, into, MIN(size, FOLLOWED_FILE_WINDOW - file->head.size));
    size_t added = MIN(size, FOLLOWED_FILE_WINDOW);
    size_t kept = MIN(file->tail.size, FOLLOWED_FILE_WINDOW - added);
    if (kept)
        memmove(file->tail.bytes, file->tail.bytes + file->tail.size - kept, kept);
    file->tail.size = kept;
    buffer_append(&file->tail, into + size - added, added);
    return size;
}

void followed_file_deinit(struct followed_file *file)
{
    os_file_close_pointer(&file->stream);
    free(file->path);
    buffer_deinit(&file->head);
    buffer_deinit(&file->tail);
    *file = (struct followed_file){0};
}
