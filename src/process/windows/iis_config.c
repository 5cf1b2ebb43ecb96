/* XmlLite parses the file. It is loaded at run time, so that no other command brings it in. */
#include "process/windows/iis_config.h"

#include "base/utf16.h"
#include "os/file_view.h"
#include "os/windows/api.h"

/* MinGW has no library that defines XmlLite's interface ids, so the header must. */
#define COBJMACROS
#define CONST_VTABLE
#include <objbase.h>

#include <initguid.h>
#include <xmllite.h>

enum {
    MAX_FILE_MEGABYTES = 256,
};

/* A stream over a mapped file. It lives on the stack, and so counts no references. The system's own
 * streams are in shlwapi.dll and ole32.dll, which load user32.dll and so need a desktop. */
struct memory_stream {
    ISequentialStream stream;
    struct cursor bytes;
};

static HRESULT WINAPI query_stream(ISequentialStream *stream, REFIID id, void **object)
{
    bool is_known = IsEqualIID(id, &IID_IUnknown) || IsEqualIID(id, &IID_ISequentialStream);
    *object = is_known ? stream : NULL;
    return is_known ? S_OK : E_NOINTERFACE;
}

static ULONG WINAPI count_reference(ISequentialStream *stream)
{
    (void)stream;
    return 1;
}

/* Wine's XmlLite fails if a read ends inside a character or a comment's delimiter. */
static ULONG end_of_last_tag(const uint8_t *bytes, ULONG size)
{
    ULONG end = size;
    while (end && bytes[end - 1] != '>')
        end--;
    return end ?: size;
}

static HRESULT WINAPI read_stream(ISequentialStream *stream, void *bytes, ULONG size, ULONG *done)
{
    struct cursor *rest = &CONTAINER_OF(stream, struct memory_stream, stream)->bytes;
    ULONG count = (ULONG)MIN(size, rest->left);
    if (count < rest->left && api_wine_version())
        count = end_of_last_tag(rest->next, count);
    if (count)
        memcpy(bytes, cursor_bytes(rest, count), count);
    if (done)
        *done = count;
    return count < size && !rest->left ? S_FALSE : S_OK;
}

static bool element_is(IXmlReader *reader, const wchar_t *expected)
{
    const wchar_t *name;
    return IXmlReader_GetLocalName(reader, &name, NULL) == S_OK && wcscmp(name, expected) == 0;
}

/* The caller frees it. It is empty if the element lacks the attribute. */
static char *read_attribute(IXmlReader *reader, const wchar_t *name)
{
    const wchar_t *value;
    bool is_found = IXmlReader_MoveToAttributeByName(reader, name, NULL) == S_OK &&
                    IXmlReader_GetValue(reader, &value, NULL) == S_OK;
    return api_narrow(is_found ? value : L"", -1);
}

static bool attribute_is(IXmlReader *reader, const wchar_t *name, const char *expected)
{
    AUTO_FREE char *value = read_attribute(reader, name);
    return api_same_name(value, expected);
}

/* The names are those of the elements and attributes of IIS's applicationHost.config. */
static HRESULT read_elements(struct iis_config *config, IXmlReader *reader)
{
    UINT pool_depth = 0; /* of the children of <applicationPools>; 0 outside it */
    XmlNodeType type;
    HRESULT result;
    while ((result = IXmlReader_Read(reader, &type)) == S_OK) {
        /* Wine's reader ignores DtdProcessing_Prohibit. */
        if (type == XmlNodeType_DocumentType)
            return (HRESULT)WC_E_DTDPROHIBITED;
        UINT depth;
        if (type != XmlNodeType_Element || IXmlReader_GetDepth(reader, &depth) != S_OK)
            continue;
        if (depth < pool_depth)
            pool_depth = 0;
        if (element_is(reader, L"applicationPools")) {
            pool_depth = depth + 1;
        } else if (element_is(reader, L"configurationRedirection")) {
            config->is_redirected = attribute_is(reader, L"enabled", "true");
        } else if (pool_depth && depth == pool_depth && element_is(reader, L"add")) {
            struct iis_pool pool = {.name = read_attribute(reader, L"name")};
            pool.auto_starts = !attribute_is(reader, L"autoStart", "false");
            array_push(&config->pools, pool);
        }
    }
    return result;
}

static struct error *parse(struct iis_config *config, struct cursor bytes)
{
    static const ISequentialStreamVtbl methods = {query_stream, count_reference, count_reference,
                                                  .Read = read_stream};
    struct memory_stream input = {{&methods}, bytes};
    __typeof__(&CreateXmlReader) create = api_find(L"xmllite.dll", "CreateXmlReader");
    IXmlReader *reader;
    if (!create || FAILED(create(&IID_IXmlReader, (void **)&reader, NULL)))
        return error_new("loading xmllite.dll failed");

    /* It is given no resolver, so it cannot open an external entity either. */
    HRESULT result =
        IXmlReader_SetProperty(reader, XmlReaderProperty_DtdProcessing, DtdProcessing_Prohibit);
    if (SUCCEEDED(result))
        result = IXmlReader_SetInput(reader, (IUnknown *)&input.stream);
    if (SUCCEEDED(result))
        result = read_elements(config, reader);
    UINT line = 0;
    IXmlReader_GetLineNumber(reader, &line);
    IXmlReader_Release(reader);
    if (result == (HRESULT)WC_E_DTDPROHIBITED)
        return error_new("it has a DTD, which stackout does not read");
    return FAILED(result) ? error_new("line %u is not well-formed XML (XmlLite error 0x%lx)", line,
                                      (ULONG)result)
                          : NULL;
}

struct error *iis_config_read(struct iis_config *config, const char *path)
{
    CLEANUP(file_view_close) struct file_view view;
    TRY(file_view_open(path, &view));
    if (view.size > (size_t)MAX_FILE_MEGABYTES << 20)
        return error_new("it is larger than %d MB", MAX_FILE_MEGABYTES);
    struct cursor bytes = cursor_over(view.bytes, view.size);
    if (!utf16_has_bom(bytes))
        return parse(config, bytes);

    /* Wine's XmlLite garbles UTF-16 after the first 8 KB, so it gets UTF-8, under a declaration
     * that names no other encoding. */
    CLEANUP(buffer_deinit) struct buffer converted = {0};
    utf16_append_file(bytes, &converted);
    const char *text = buffer_string(&converted);
    const char *end = strncmp(text, "<?xml", strlen("<?xml")) == 0 ? strstr(text, "?>") : NULL;
    AUTO_FREE char *document = heap_format("<?xml version='1.0'?>%s", end ? end + 2 : text);
    return parse(config, cursor_over(document, strlen(document)));
}

void iis_config_deinit(struct iis_config *config)
{
    array_each (pool, &config->pools)
        free(pool->name);
    array_deinit(&config->pools);
}
