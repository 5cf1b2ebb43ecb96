"""Compresses bytes in the three formats of Microsoft's [MS-XCA]."""

import struct


def tokens(data, limits):
    """Gives a byte, or a distance and a length. `limits(position)` gives the most of each."""
    seen = {}
    position = 0
    while position < len(data):
        farthest, longest = limits(position)
        start = seen.get(data[position:position + 3], -farthest - 1)
        length = 0
        while (
            position - start <= farthest
            and length < min(longest, len(data) - position)
            and data[start + length] == data[position + length]
        ):
            length += 1
        seen[data[position:position + 3]] = position
        yield (position - start, length) if length >= 3 else data[position]
        position += length if length >= 3 else 1


def long_length(length, minimum):
    """The bytes for what a match's length, less three, has over `minimum`."""
    return bytes([length - minimum]) if length - minimum < 255 else struct.pack("<BH", 255, length)


def xpress(data):
    output = bytearray()
    spare_nibble = None
    found = list(tokens(data, lambda position: (8192, 60000)))
    for first in range(0, len(found) + 1, 32):
        group = found[first:first + 32]
        bits = "".join("0" if isinstance(token, int) else "1" for token in group)
        output += struct.pack("<I", int(bits.ljust(32, "1"), 2))
        for token in group:
            if isinstance(token, int):
                output.append(token)
                continue
            length = token[1] - 3
            output += struct.pack("<H", (token[0] - 1) << 3 | min(length, 7))
            if length >= 7 and spare_nibble is None:
                spare_nibble = len(output)
                output.append(min(length - 7, 15))
            elif length >= 7:
                output[spare_nibble] |= min(length - 7, 15) << 4
                spare_nibble = None
            if length >= 22:
                output += long_length(length, 22)
    return bytes(output)


def lznt1(data):
    def length_bits(position):
        return 16 - max(4, (position - 1).bit_length())

    def limits(position):
        return 4096, (1 << length_bits(position)) + 2

    output = bytearray()
    for start in range(0, len(data), 4096):
        chunk, packed, position = data[start:start + 4096], bytearray(), 0
        for index, token in enumerate(tokens(chunk, limits)):
            if index % 8 == 0:
                flags = len(packed)
                packed.append(0)
            if isinstance(token, int):
                packed.append(token)
                position += 1
            else:
                packed[flags] |= 1 << index % 8
                packed += struct.pack("<H", (token[0] - 1) << length_bits(position) | token[1] - 3)
                position += token[1]
        kind, body = (0xB000, packed) if len(packed) < len(chunk) else (0x3000, chunk)
        output += struct.pack("<H", kind | len(body) - 1) + body
    return bytes(output)


def xpress_huffman(data):
    """One block, in which every code has nine bits and so equals its symbol."""
    output = bytearray(b"\x99" * 256 + bytes(4))
    words = [256, 258]  # where the next two words of bits go
    bits = ""

    def put(value, count):
        nonlocal bits
        bits += format(value, "b").zfill(count) if count else ""
        if len(bits) > 16:
            struct.pack_into("<H", output, words.pop(0), int(bits[:16], 2))
            words.append(len(output))
            output.extend(bytes(2))
            bits = bits[16:]

    for token in tokens(data, lambda position: (65535, 60000)):
        if isinstance(token, int):
            put(token, 9)
            continue
        distance, length = token[0], token[1] - 3
        high_bit = distance.bit_length() - 1
        put(256 + 16 * high_bit + min(length, 15), 9)
        if length >= 15:
            output += long_length(length, 15)
        put(distance - (1 << high_bit), high_bit)
    put(256, 9)
    struct.pack_into("<H", output, words[0], int(bits.ljust(16, "0"), 2))
    return bytes(output)
