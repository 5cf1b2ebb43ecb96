#include "format/file_kind.h"

#include <ctype.h>
#include <string.h>

#define ZLIB_CONST
#include <zlib.h>

#include "base/glob.h"
#include "base/utf16.h"
#include "format/etl/etl_buffer.h"

#define UNPACK "unpack it first"
#define USE_SYMBOLS "to take names from it, give its folder to --symbols"
#define IF_EXPORTED "if stackout exported it, give the recording that it came from"

enum {
    GZIP_WINDOW = MAX_WBITS + 16,
    /* The flags of a SYSTEM_TRACE_HEADER, with which a trace's first record starts; see phnt's
     * ntwmi.h. */
    ETL_MARKER_OFFSET = ETL_BUFFER_HEADER_SIZE + 3,
    ETL_MARKER = 0xc0,
};

struct signature {
    size_t offset;
    const char *bytes;
    size_t size;
    struct file_kind kind;
};

#define AT(offset, bytes) offset, bytes, sizeof(bytes) - 1

static const struct signature signatures[] = {
    {AT(0, "\x89STKOUT"),
     {"a stackout recording", "it needs no import: give it to stackout report", .is_input = true}},
    {AT(0, "PK\3\4"),
     {"a zip archive", UNPACK "; or if it holds an .etl trace, give it to stackout import",
      .is_input = true, .is_importable = true}},
    {AT(0, "PERFILE2"),
     {"a perf.data file",
      .remedy = "read it with perf report, or make a recording with stackout record"}},
    {AT(0, "FLR\0"), {"a Java Flight Recorder file", .remedy = "read it with the JDK's jfr tool"}},
    {AT(0, "Nettrace"), {"a .NET .nettrace file", .remedy = "read it with dotnet-trace"}},
    {AT(0, "JAVA PROFILE"), {.name = "a Java heap dump"}},
    {AT(0, "DTiJ"), {.name = "a jitdump file"}},
    {AT(0, "MDMP"), {.name = "a Windows minidump"}},
    {AT(0, "\177ELF"), {"an ELF program, library or core dump", .remedy = USE_SYMBOLS}},
    {AT(0, "MZ"), {"a Windows program or library (PE)", .remedy = USE_SYMBOLS}},
    {AT(0, "Microsoft C/C++ MSF"), {"a PDB file", .remedy = USE_SYMBOLS}},
    {AT(0, "\x28\xb5\x2f\xfd"), {"a zstd archive", .remedy = UNPACK}},
    {AT(0, "\3757zXZ"), {"an xz archive", .remedy = UNPACK}},
    {AT(0, "BZh"), {"a bzip2 archive", .remedy = UNPACK}},
    {AT(0, "7z\xbc\xaf"), {"a 7-Zip archive", .remedy = UNPACK}},
    {AT(0, "MSCF"), {"a cabinet archive", .remedy = UNPACK}},
    {AT(257, "ustar"), {"a tar archive", .remedy = UNPACK}},
    {AT(0, "\x89PNG"), {.name = "a PNG image"}},
    {AT(0, "%PDF"), {.name = "a PDF document"}},
};

/* Patterns for text, without its leading blanks. The first that matches counts. */
static const struct {
    const char *pattern;
    struct file_kind kind;
} texts[] = {
    {"<!doctype html*",
     {"an HTML page", .remedy = "open it in a browser; if it was downloaded, it may be a sign-in "
                                "or error page"}},
    {"<html*",
     {"an HTML page", .remedy = "open it in a browser; if it was downloaded, it may be a sign-in "
                                "or error page"}},
    {"<*<svg*", {"an SVG image", .remedy = "open it in a browser"}},
    {"<svg*", {"an SVG image", .remedy = "open it in a browser"}},
    {"<*>*", {.name = "an XML or HTML document"}},
    {"{*\"*", {"a JSON file", .remedy = IF_EXPORTED}},
    {"[{*", {"a JSON file", .remedy = IF_EXPORTED}},
    {"*-----BEGIN *", {"a PEM file of certificates or keys", .is_input = true}},
    {"# callgrind format*", {"a callgrind profile", .remedy = IF_EXPORTED}},
    {"version https://git-lfs*", {"a Git LFS pointer", .remedy = "fetch the file: git lfs pull"}},
};

static const struct file_kind etl = {"an ETW trace (.etl)", "give it to stackout import first",
                                     .is_input = true, .is_importable = true};
static const struct file_kind pprof = {"a pprof profile", .remedy = "read it with go tool pprof"};
static const struct file_kind gzip = {"a gzip archive", .remedy = UNPACK};
static const struct file_kind folded = {"a text file of folded stacks",
                                        .remedy = "read it with flamegraph.pl or speedscope"};
static const struct file_kind plain_text = {.name = "a text file"};

static const struct file_kind *kind_by_signature(const uint8_t *bytes, size_t size)
{
    for (const struct signature *one = signatures; one < signatures + COUNT_OF(signatures); one++) {
        if (size >= one->offset + one->size &&
            memcmp(bytes + one->offset, one->bytes, one->size) == 0)
            return &one->kind;
    }
    struct etl_buffer_header header;
    bool is_trace = size > ETL_MARKER_OFFSET && bytes[ETL_MARKER_OFFSET] == ETL_MARKER &&
                    etl_buffer_parse_header(cursor_over(bytes, size), &header);
    return is_trace ? &etl : NULL;
}

/* pprof has no signature. Its first fields must be those of a Profile, in pprof's
 * proto/profile.proto: numbers, or messages. */
static bool is_pprof(struct cursor bytes)
{
    enum {
        LAST_FIELD = 15,
        NUMBER = 0,
        MESSAGE = 2,
        FIELDS_CHECKED = 4
    };
    for (unsigned count = 0; count < FIELDS_CHECKED; count++) {
        uint64_t key = cursor_uleb128(&bytes);
        uint64_t number = cursor_uleb128(&bytes);
        if (key < 8 || key / 8 > LAST_FIELD || (key % 8 != NUMBER && key % 8 != MESSAGE))
            return false;
        cursor_bytes(&bytes, key % 8 == MESSAGE ? number : 0);
    }
    return !bytes.failed;
}

static const struct file_kind *kind_of_gzip(const uint8_t *bytes, size_t size)
{
    uint8_t inside[FILE_KIND_PREFIX_SIZE];
    z_stream stream = {
        .next_in = bytes, .avail_in = (uInt)size, .next_out = inside, .avail_out = sizeof(inside)};
    if (inflateInit2(&stream, GZIP_WINDOW) != Z_OK)
        return &gzip;
    inflate(&stream, Z_SYNC_FLUSH);
    inflateEnd(&stream);
    size_t inside_size = sizeof(inside) - stream.avail_out;
    return !kind_by_signature(inside, inside_size) && is_pprof(cursor_over(inside, inside_size))
               ? &pprof
               : &gzip;
}

/* A line such as "main;parse 12". */
static bool is_folded(const char *text)
{
    size_t end = strcspn(text, "\r\n");
    size_t start = end;
    while (start && isdigit((unsigned char)text[start - 1]))
        start--;
    return start && start < end && text[start - 1] == ' ' && strcspn(text, ";") < start;
}

static const struct file_kind *kind_of_text(const uint8_t *bytes, size_t size)
{
    CLEANUP(buffer_deinit) struct buffer decoded = {0};
    utf16_append_file(cursor_over(bytes, size), &decoded);
    for (size_t at = 0; at < decoded.size; at++) {
        if (decoded.bytes[at] < ' ' && !isspace(decoded.bytes[at]))
            return NULL;
    }
    const char *text = buffer_string(&decoded);
    text += strspn(text, " \t\r\n");
    for (size_t index = 0; index < COUNT_OF(texts); index++) {
        if (glob_matches(texts[index].pattern, text, true))
            return &texts[index].kind;
    }
    return is_folded(text) ? &folded : &plain_text;
}

const struct file_kind *file_kind_of(const uint8_t *bytes, size_t size)
{
    size = MIN(size, FILE_KIND_PREFIX_SIZE);
    if (!size)
        return NULL;
    if (size >= 2 && bytes[0] == 0x1f && bytes[1] == 0x8b)
        return kind_of_gzip(bytes, size);
    const struct file_kind *kind = kind_by_signature(bytes, size) ?: kind_of_text(bytes, size);
    return kind ?: is_pprof(cursor_over(bytes, size)) ? &pprof : NULL;
}
