/* The layout is that of PKWARE's APPNOTE.TXT: the records in section 4.3, and the Zip64 extra field
 * in 4.5.3. */
#include "format/zip/zip_file.h"

#include <errno.h>
#include <zlib.h>

#include "format/seekable_input.h"

enum {
    LOCAL_SIGNATURE = 0x04034b50,
    ENTRY_SIGNATURE = 0x02014b50,
    END_SIGNATURE = 0x06054b50,
    LOCATOR_SIGNATURE = 0x07064b50,
    ZIP64_END_SIGNATURE = 0x06064b50,
    LOCAL_SIZE = 30,
    END_SIZE = 22,
    LOCATOR_SIZE = 20,
    ZIP64_END_SIZE = 56,
    ZIP64_EXTRA_FIELD = 1,
    FLAG_ENCRYPTED = 1,
    METHOD_STORED = 0,
    METHOD_DEFLATE = 8,
    MAX_DIRECTORY_MEGABYTES = 64,
    MAX_EXPANSION = 200,
    MIN_CHECKED_SIZE = 64 << 20, /* smaller files may expand by any ratio */
    PIECE_SIZE = 256 << 10,
};

bool zip_file_has_magic(FILE *stream)
{
    CLEANUP(buffer_deinit) struct buffer scratch = {0};
    struct cursor start = seekable_input_read(stream, 0, sizeof(uint32_t), &scratch);
    uint32_t signature = cursor_u32(&start);
    return signature == LOCAL_SIGNATURE || signature == END_SIGNATURE;
}

struct directory {
    uint64_t size;
    uint64_t offset;
};

static void read_zip64_end(FILE *stream, uint64_t end_offset, struct directory *directory)
{
    CLEANUP(buffer_deinit) struct buffer scratch = {0};
    struct cursor locator =
        seekable_input_read(stream, end_offset - LOCATOR_SIZE, LOCATOR_SIZE, &scratch);
    if (cursor_u32(&locator) != LOCATOR_SIGNATURE)
        return;
    cursor_u32(&locator);
    struct cursor end = seekable_input_read(stream, cursor_u64(&locator), ZIP64_END_SIZE, &scratch);
    if (cursor_u32(&end) != ZIP64_END_SIGNATURE)
        return;
    cursor_bytes(&end, 36);
    directory->size = cursor_u64(&end);
    directory->offset = cursor_u64(&end);
}

/* The end of central directory record is last, but for a comment of up to 64 KB. */
static struct error *find_directory(FILE *stream, struct directory *directory)
{
    if (fseeko64(stream, 0, SEEK_END) != 0)
        return error_system(errno, "seeking in it");
    uint64_t size = (uint64_t)ftello64(stream);
    uint64_t from = size - MIN(size, END_SIZE + UINT16_MAX);
    CLEANUP(buffer_deinit) struct buffer scratch = {0};
    struct cursor tail = seekable_input_read(stream, from, size - from, &scratch);
    for (size_t left = END_SIZE; left <= tail.left; left++) {
        struct cursor end = cursor_over(tail.next + tail.left - left, left);
        if (cursor_u32(&end) != END_SIGNATURE)
            continue;
        if (cursor_u16(&end))
            return error_add(error_new("it is one part of a split zip archive"),
                             "unpack the parts with the tool that made them");
        cursor_bytes(&end, 6);
        directory->size = cursor_u32(&end);
        directory->offset = cursor_u32(&end);
        read_zip64_end(stream, from + tail.left - left, directory);
        return NULL;
    }
    return error_add(error_new("it is a zip archive whose end is missing"), "copy it again");
}

static void read_zip64_extra(struct cursor fields, struct zip_entry *entry)
{
    uint64_t *const numbers[] = {&entry->size, &entry->packed_size, &entry->offset};
    while (fields.left) {
        bool has_sizes = cursor_u16(&fields) == ZIP64_EXTRA_FIELD;
        struct cursor field = cursor_slice(&fields, cursor_u16(&fields));
        for (size_t index = 0; has_sizes && index < COUNT_OF(numbers); index++) {
            if (*numbers[index] == UINT32_MAX)
                *numbers[index] = cursor_u64(&field);
        }
    }
}

static bool read_entry(struct zip_file *zip, struct cursor *bytes)
{
    struct zip_entry entry = {0};
    uint32_t signature = cursor_u32(bytes);
    cursor_u32(bytes);
    entry.flags = cursor_u16(bytes);
    entry.method = cursor_u16(bytes);
    cursor_u32(bytes);
    entry.crc = cursor_u32(bytes);
    entry.packed_size = cursor_u32(bytes);
    entry.size = cursor_u32(bytes);
    size_t path_size = cursor_u16(bytes);
    size_t fields_size = cursor_u16(bytes);
    size_t comment_size = cursor_u16(bytes);
    cursor_u64(bytes);
    entry.offset = cursor_u32(bytes);
    const uint8_t *path = cursor_bytes(bytes, path_size);
    read_zip64_extra(cursor_slice(bytes, fields_size), &entry);
    if (signature != ENTRY_SIGNATURE || !path || !cursor_bytes(bytes, comment_size))
        return false;
    /* .NET's writer separates folders with backslashes. */
    size_t start = path_size;
    while (start && path[start - 1] != '/' && path[start - 1] != '\\')
        start--;
    entry.name = arena_copy(&zip->storage, path + start, path_size - start);
    if (*entry.name)
        array_push(&zip->entries, entry);
    return true;
}

struct error *zip_file_init(struct zip_file *zip, FILE *stream)
{
    *zip = (struct zip_file){.stream = stream};
    struct directory directory = {0};
    TRY(find_directory(stream, &directory));
    if (directory.size >> 20 >= MAX_DIRECTORY_MEGABYTES)
        return error_new("its list of files is larger than %d MB", MAX_DIRECTORY_MEGABYTES);
    CLEANUP(buffer_deinit) struct buffer scratch = {0};
    struct cursor bytes = seekable_input_read(stream, directory.offset, directory.size, &scratch);
    bool is_valid = bytes.left == directory.size;
    while (is_valid && bytes.left)
        is_valid = read_entry(zip, &bytes);
    return is_valid ? NULL : error_add(error_new("its list of files is damaged"), "copy it again");
}

void zip_file_deinit(struct zip_file *zip)
{
    array_deinit(&zip->entries);
    arena_deinit(&zip->storage);
}

struct unpacking {
    const struct zip_entry *entry;
    struct zip_sink *sink;
    z_stream inflater;
    struct buffer packed;
    struct buffer expanded;
    uint64_t size;
    uint32_t crc;
};

static void unpacking_deinit(struct unpacking *unpacking)
{
    inflateEnd(&unpacking->inflater);
    buffer_deinit(&unpacking->packed);
    buffer_deinit(&unpacking->expanded);
}

static struct error *damaged(const struct zip_entry *entry)
{
    return error_add(error_new("%s in it is damaged", entry->name), "copy the archive again");
}

static struct error *write_output(struct unpacking *self, const uint8_t *bytes, size_t size)
{
    self->size += size;
    if (self->size > self->entry->size)
        return damaged(self->entry);
    self->crc = (uint32_t)crc32(self->crc, bytes, (uInt)size);
    return self->sink->write(self->sink, bytes, size);
}

static struct error *inflate_piece(struct unpacking *self, struct cursor piece)
{
    z_stream *inflater = &self->inflater;
    inflater->next_in = (Bytef *)piece.next;
    inflater->avail_in = (uInt)piece.left;
    do {
        self->expanded.size = 0;
        inflater->next_out = buffer_extend(&self->expanded, PIECE_SIZE);
        inflater->avail_out = PIECE_SIZE;
        int status = inflate(inflater, Z_NO_FLUSH);
        if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
            return damaged(self->entry);
        TRY(write_output(self, self->expanded.bytes, PIECE_SIZE - inflater->avail_out));
    } while (!inflater->avail_out);
    return NULL;
}

static struct error *check_expansion(const char *what, uint64_t size, uint64_t packed_size)
{
    if (size <= MIN_CHECKED_SIZE || size / MAX_EXPANSION <= packed_size)
        return NULL;
    return error_add(error_new("%s in it would expand more than %d times", what, MAX_EXPANSION),
                     "if you trust it, unpack it first");
}

/* Entries may share their packed bytes, so the size of the whole archive stands for those. */
struct error *zip_file_check_expansion(const struct zip_file *zip,
                                       bool (*is_chosen)(const struct zip_entry *entry))
{
    uint64_t size = 0;
    array_each (entry, &zip->entries)
        size += is_chosen(entry) ? MIN(entry->size, UINT64_MAX - size) : 0;
    fseeko64(zip->stream, 0, SEEK_END);
    return check_expansion("the files", size, (uint64_t)ftello64(zip->stream));
}

struct error *zip_file_unpack(const struct zip_file *zip, const struct zip_entry *entry,
                              struct zip_sink *sink)
{
    if (entry->flags & FLAG_ENCRYPTED)
        return error_add(error_new("%s in it has a password", entry->name), "unpack it first");
    if (entry->method != METHOD_STORED && entry->method != METHOD_DEFLATE)
        return error_add(error_new("%s in it is packed with method %u, which is not Deflate",
                                   entry->name, entry->method),
                         "unpack it first");
    TRY(check_expansion(entry->name, entry->size, entry->packed_size));
    CLEANUP(unpacking_deinit) struct unpacking self = {.entry = entry, .sink = sink};
    struct cursor header =
        seekable_input_read(zip->stream, entry->offset, LOCAL_SIZE, &self.packed);
    uint32_t signature = cursor_u32(&header);
    cursor_bytes(&header, 22);
    uint64_t offset = entry->offset + LOCAL_SIZE + cursor_u16(&header);
    offset += cursor_u16(&header);
    if (signature != LOCAL_SIGNATURE || inflateInit2(&self.inflater, -MAX_WBITS) != Z_OK)
        return damaged(entry);
    for (uint64_t done = 0; done < entry->packed_size;) {
        struct cursor piece = seekable_input_read(
            zip->stream, offset + done, MIN(entry->packed_size - done, PIECE_SIZE), &self.packed);
        if (!piece.left)
            return damaged(entry);
        done += piece.left;
        TRY(entry->method == METHOD_STORED ? write_output(&self, piece.next, piece.left)
                                           : inflate_piece(&self, piece));
    }
    return self.size == entry->size && self.crc == entry->crc ? NULL : damaged(entry);
}
