/* Names types and methods from the metadata that NativeAOT embeds in a binary. The schema is
 * SchemaDef.cs in src/coreclr/tools/Common/Internal/Metadata/NativeFormat of dotnet/runtime. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

/* It borrows the bytes. */
struct aot_metadata {
    struct cursor bytes;
    unsigned kind_bits; /* of a handle, whose other bits are a record's offset */
};

/* An integer in the encoding of all of NativeAOT's tables: see NativePrimitiveDecoder. */
uint32_t aot_read_unsigned(struct cursor *bytes);
int32_t aot_read_signed(struct cursor *bytes);

/* The offset of the name of the Method record at that offset, or 0. */
uint32_t aot_metadata_method_name(const struct aot_metadata *metadata, uint32_t method);

/* Appends a name such as "Shop.Cart`1+Item.Weigh", given the handle of a type and the offset of a
 * string. False if the metadata is damaged, or the type is an array or the like. */
bool aot_metadata_append_name(const struct aot_metadata *metadata, uint32_t type, uint32_t name,
                              struct buffer *text);
