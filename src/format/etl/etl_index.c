#include "format/etl/etl_index.h"

#include <errno.h>

#include "base/map.h"
#include "format/seekable_input.h"

enum {
    PEEK_SIZE = 1024, /* holds the start of a first record, even after a Huffman table */
    SEARCH_STEP = 64 * 1024,
};

static struct error *read_header(struct etl_index *index, struct buffer *scratch)
{
    struct cursor bytes =
        seekable_input_read(index->stream, 0, ETL_BUFFER_HEADER_SIZE + UINT16_MAX, scratch);
    if (ferror(index->stream))
        return error_system(errno, "reading it");
    struct etl_buffer_header first;
    if (!etl_buffer_parse_header(bytes, &first) || first.is_compressed)
        return error_add(error_new(bytes.left ? "it is not an ETW trace" : "it is empty"),
                         "give the .etl or .etl.zip file that WPR, xperf or PerfView wrote");
    struct etl_buffer buffer;
    struct etw_record record;
    etl_buffer_open(&buffer, bytes, ETL_XPRESS, &(struct buffer){0});
    if (!etl_buffer_next(&buffer, &record))
        return error_new("it is not an ETW trace, or ends within its header");
    TRY(etl_header_parse(&record, &index->header));
    index->compression =
        index->header.is_compressed && first.compression ? first.compression : ETL_XPRESS;
    if (index->compression < ETL_LZNT1 || index->compression > ETL_XPRESS_HUFFMAN)
        return error_new("its buffers are compressed in the unknown format %u",
                         (unsigned)index->compression);
    return NULL;
}

/* For resynchronising after damage: a stricter test than a buffer must pass at an expected
 * offset. */
static bool is_surely_buffer(const struct etl_index *index, struct cursor bytes)
{
    struct etl_buffer_header header;
    uint64_t time;
    uint32_t size = index->header.buffer_size;
    return etl_buffer_parse_header(bytes, &header) &&
           (header.is_compressed ? header.used_size <= size && header.stored_size <= size
                                 : header.stored_size == size) &&
           etl_buffer_first_time(bytes, index->compression, &time);
}

/* Returns where the next buffer is, or the end of the file. */
static uint64_t resynchronise(struct etl_index *index, uint64_t from, struct buffer *scratch)
{
    uint64_t offset = from;
    uint8_t any_bits = 0;
    for (bool has_more = true; has_more;) {
        struct cursor bytes =
            seekable_input_read(index->stream, offset, SEARCH_STEP + PEEK_SIZE, scratch);
        size_t step = 0;
        while (step < SEARCH_STEP && bytes.left &&
               (offset + step == from || !is_surely_buffer(index, bytes))) {
            any_bits |= cursor_u8(&bytes);
            step++;
        }
        offset += step;
        has_more = step == SEARCH_STEP;
    }
    /* Zeros are preallocated space, not damage. */
    if (any_bits)
        index->damage.skipped_bytes += offset - from;
    return offset;
}

static int compare_entries(const void *first, const void *second)
{
    const struct etl_index_entry *a = first;
    const struct etl_index_entry *b = second;
    return COMPARE(a->first_time, b->first_time) ?: COMPARE(a->offset, b->offset);
}

static void link_cpus(struct etl_index *index)
{
    CLEANUP(map_deinit) struct map latest = {0};
    array_each (entry, &index->entries) {
        struct etl_index_entry *before = map_get_pointer(&latest, entry->cpu, 0);
        if (before)
            before->next_of_cpu = entry;
        entry->is_first_of_cpu = !before;
        map_put_pointer(&latest, entry->cpu, 0, entry);
    }
}

struct error *etl_index_init(struct etl_index *index, FILE *stream)
{
    *index = (struct etl_index){.stream = stream};
    if (fseeko64(stream, 0, SEEK_END) != 0)
        return error_add(error_system(errno, "seeking in it"), "save it as a file first");
    uint64_t size = (uint64_t)ftello64(stream);
    CLEANUP(buffer_deinit) struct buffer scratch = {0};
    TRY(read_header(index, &scratch));
    for (uint64_t offset = 0; offset < size;) {
        struct cursor bytes = seekable_input_read(index->stream, offset, PEEK_SIZE, &scratch);
        if (!bytes.left)
            return error_system(ferror(stream) ? errno : EIO, "reading it");
        struct etl_buffer_header header;
        if (!etl_buffer_parse_header(bytes, &header)) {
            offset = resynchronise(index, offset, &scratch);
            continue;
        }
        struct etl_index_entry entry = {0, offset, header.stored_size, header.used_size,
                                        .cpu = header.cpu};
        etl_buffer_first_time(bytes, index->compression, &entry.first_time);
        array_push(&index->entries, entry);
        index->damage.has_loss_marks |= header.follows_loss;
        offset += header.stored_size;
        index->damage.is_cut = offset > size;
    }
    if (!index->damage.skipped_bytes && index->entries.count < index->header.buffer_count)
        index->damage.is_cut = true;
    array_sort(&index->entries, compare_entries);
    link_cpus(index);
    return NULL;
}

void etl_index_deinit(struct etl_index *index)
{
    array_deinit(&index->entries);
}
