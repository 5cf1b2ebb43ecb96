/* In microsoft-pdb, the info stream starts with PDBStream70 (PDB/dbi/pdb1.h) and the DBI stream
 * with NewDBIHdr (PDB/dbi/dbi.h). The optional debug streams are numbered by DBGTYPE
 * (langapi/include/pdb.h). */
#include "format/pdb/pdb_file.h"

#include "base/map.h"
#include "format/pdb/msf.h"

enum {
    GUID_SIZE = 16,
    DBI_HEADER_SIZE = 64,
    NO_STREAM = 0xffff,
    FEATURE_MINIMAL = 0x494e494d, /* featMinimalDbgInfo in PDB/include/pdbcommon.h */
};

/* Bytes of a stream, kept once they have been read. */
struct cached {
    bool is_read;
    struct cursor bytes;
    struct buffer storage;
};

struct pdb_file {
    struct msf msf;
    struct build_id build_id;
    struct pdb_dbi dbi;
    uint32_t names_stream;
    bool is_partial;
    uint64_t part_offsets[PDB_DBI_PART_COUNT + 1];
    struct cached parts[PDB_DBI_PART_COUNT];
    struct map streams; /* number to struct cached */
};

struct cursor pdb_file_read(const struct pdb_file *file, uint32_t stream, uint64_t offset,
                            uint64_t size, struct buffer *scratch)
{
    if (stream == NO_STREAM)
        return (struct cursor){.failed = true};
    return msf_read(&file->msf, stream, offset, size, scratch);
}

static struct cursor read_cached(const struct pdb_file *file, struct cached *cached,
                                 uint32_t stream, uint64_t offset, uint64_t size)
{
    if (!cached->is_read)
        cached->bytes = pdb_file_read(file, stream, offset, size, &cached->storage);
    cached->is_read = true;
    return cursor_over(cached->bytes.next, cached->bytes.left);
}

struct cursor pdb_file_stream(struct pdb_file *file, uint32_t stream)
{
    struct cached *cached = map_get_pointer(&file->streams, stream, 0);
    if (!cached) {
        cached = heap_allocate(1, sizeof(*cached));
        map_put_pointer(&file->streams, stream, 0, cached);
    }
    return read_cached(file, cached, stream, 0, msf_stream_size(&file->msf, stream));
}

struct cursor pdb_file_dbi_part(struct pdb_file *file, enum pdb_dbi_part part)
{
    const uint64_t *offsets = &file->part_offsets[part];
    return read_cached(file, &file->parts[part], PDB_STREAM_DBI, offsets[0],
                       offsets[1] - offsets[0]);
}

/* Steps over the info stream's hash table from names to streams. */
static uint32_t find_named_stream(struct cursor *table, const char *name)
{
    struct cursor names = cursor_slice(table, cursor_u32(table));
    uint32_t count = cursor_u32(table), found = NO_STREAM;
    cursor_u32(table);                             /* capacity */
    cursor_bytes(table, cursor_u32(table) * 4ULL); /* which buckets are used */
    cursor_bytes(table, cursor_u32(table) * 4ULL); /* and which were deleted */
    for (; count && !table->failed; count--) {
        struct cursor key = names;
        cursor_bytes(&key, cursor_u32(table));
        const uint8_t *text = cursor_bytes(&key, strlen(name) + 1);
        uint32_t stream = cursor_u32(table);
        if (text && memcmp(text, name, strlen(name) + 1) == 0)
            found = stream;
    }
    return found;
}

/* Gives the age, or 0 if there is no DBI stream. */
static uint32_t read_dbi_header(struct pdb_file *file)
{
    CLEANUP(buffer_deinit) struct buffer scratch = {0};
    struct cursor header = pdb_file_read(file, PDB_STREAM_DBI, 0, DBI_HEADER_SIZE, &scratch);
    file->dbi = (struct pdb_dbi){.publics_stream = NO_STREAM, .symbols_stream = NO_STREAM};
    if (cursor_u32(&header) != UINT32_MAX)
        return 0;
    cursor_u32(&header); /* version */
    uint32_t age = cursor_u32(&header);
    cursor_u32(&header); /* the globals' stream, and the linker's version */
    file->dbi.publics_stream = (uint16_t)cursor_u32(&header);
    file->dbi.symbols_stream = (uint16_t)cursor_u32(&header);

    uint32_t sizes[PDB_DBI_PART_COUNT];
    for (size_t part = 0; part <= PDB_DBI_TYPE_SERVERS; part++)
        sizes[part] = cursor_u32(&header);
    cursor_u32(&header); /* MFC's type server */
    sizes[PDB_DBI_DEBUG_STREAMS] = cursor_u32(&header);
    sizes[PDB_DBI_EDIT_NAMES] = cursor_u32(&header);
    cursor_u16(&header); /* flags */
    file->dbi.machine = cursor_u16(&header);

    file->part_offsets[0] = DBI_HEADER_SIZE;
    for (size_t part = 0; part < PDB_DBI_PART_COUNT; part++)
        file->part_offsets[part + 1] = file->part_offsets[part] + sizes[part];
    return age;
}

static struct error *read_headers(struct pdb_file *file)
{
    struct cursor info = pdb_file_stream(file, PDB_STREAM_INFO);
    cursor_u64(&info); /* version and time */
    uint32_t info_age = cursor_u32(&info);
    const uint8_t *guid = cursor_bytes(&info, GUID_SIZE);
    if (!guid)
        return msf_damage("its identity is missing");
    file->names_stream = find_named_stream(&info, "/names");
    while (info.left)
        file->is_partial |= cursor_u32(&info) == FEATURE_MINIMAL;

    /* Tools that add to a PDB, such as source indexers, raise the info stream's age alone. */
    uint32_t age = read_dbi_header(file);
    uint32_t dbi_size = msf_stream_size(&file->msf, PDB_STREAM_DBI);
    if (file->part_offsets[PDB_DBI_PART_COUNT] > dbi_size || (dbi_size && !file->part_offsets[0]))
        return msf_damage("its list of modules is damaged");
    if (!age)
        age = info_age;
    file->build_id.size = GUID_SIZE + sizeof(age);
    memcpy(file->build_id.bytes, guid, GUID_SIZE);
    memcpy(file->build_id.bytes + GUID_SIZE, &age, sizeof(age));
    return NULL;
}

struct error *pdb_file_open(const void *bytes, size_t size, struct pdb_file **file)
{
    *file = heap_allocate(1, sizeof(**file));
    struct error *error = msf_init(&(*file)->msf, bytes, size);
    if (!error)
        error = read_headers(*file);
    if (error) {
        pdb_file_close(*file);
        *file = NULL;
    }
    return error;
}

void pdb_file_close(struct pdb_file *file)
{
    if (!file)
        return;
    map_each (entry, &file->streams) {
        struct cached *cached = entry->pointer;
        buffer_deinit(&cached->storage);
        free(cached);
    }
    map_deinit(&file->streams);
    for (size_t part = 0; part < PDB_DBI_PART_COUNT; part++)
        buffer_deinit(&file->parts[part].storage);
    msf_deinit(&file->msf);
    free(file);
}

struct build_id pdb_file_build_id(const struct pdb_file *file)
{
    return file->build_id;
}

bool pdb_file_is_partial(const struct pdb_file *file)
{
    return file->is_partial;
}

const struct pdb_dbi *pdb_file_dbi(const struct pdb_file *file)
{
    return &file->dbi;
}

struct cursor pdb_file_debug_stream(struct pdb_file *file, enum pdb_debug_stream stream)
{
    struct cursor numbers = pdb_file_dbi_part(file, PDB_DBI_DEBUG_STREAMS);
    cursor_bytes(&numbers, stream * sizeof(uint16_t));
    uint16_t number = cursor_u16(&numbers);
    return pdb_file_stream(file, numbers.failed ? NO_STREAM : number);
}

const char *pdb_file_string(struct pdb_file *file, uint32_t offset)
{
    struct cursor table = pdb_file_stream(file, file->names_stream);
    cursor_u64(&table); /* signature and version */
    struct cursor strings = cursor_slice(&table, cursor_u32(&table));
    cursor_bytes(&strings, offset);
    return cursor_string(&strings);
}

/* An OMAP is a sorted list of pairs: where a run of code starts, and where it went. */
static uint32_t translate(struct cursor omap, uint32_t address)
{
    if (!omap.left)
        return address;
    uint32_t result = 0;
    for (size_t low = 0, high = omap.left / 8; low < high;) {
        size_t middle = low + (high - low) / 2;
        struct cursor pair = cursor_over(omap.next + middle * 8, 8);
        uint32_t from = cursor_u32(&pair), to = cursor_u32(&pair);
        if (from <= address) {
            result = to ? to + (address - from) : 0;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return result;
}

uint32_t pdb_file_original_address(struct pdb_file *file, uint32_t address)
{
    return translate(pdb_file_debug_stream(file, PDB_DEBUG_OMAP_TO_SOURCE), address);
}

uint32_t pdb_file_image_address(struct pdb_file *file, uint32_t address)
{
    return translate(pdb_file_debug_stream(file, PDB_DEBUG_OMAP_FROM_SOURCE), address);
}
