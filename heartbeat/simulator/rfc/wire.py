"""How classic RFC lays out calls: tagged records that hold fixed-width UTF-16 values."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

Record = tuple[int, bytes]


class Tag(IntEnum):
    RELEASE = 0x012
    KERNEL = 0x013
    FUNCTION = 0x102
    USER = 0x111
    CLIENT = 0x114
    PASSWORD = 0x117
    PARAMETER = 0x201
    VALUE = 0x203
    TABLE = 0x301
    TABLE_SIZE = 0x302
    ROW = 0x303
    TABLE_NUMBER = 0x330
    EXCEPTION = 0x401
    MESSAGE = 0x402
    RUNTIME_ERROR = 0x403
    MESSAGE_CLASS = 0x415
    MESSAGE_TYPE = 0x416
    MESSAGE_NUMBER = 0x417
    SID = 0x450
    INSTANCE = 0x452
    HOST = 0x453
    REPLY = 0x500
    END = 0xFFFF


SUCCESS: list[Record] = [
    (Tag.REPLY, b""),
    (0x503, b""),
    (0x514, bytes(16)),
    (0x420, bytes(4)),
    (0x512, b""),
]

# The protocol's fixed table for masking a password, as the saprfclib project documents it.
_MASK = bytes.fromhex(
    "f0ed53b83244f1f876c67959fd4f13a2c15195ec5483c234774943a27de26596"
    "5e5398789a17a33cd383a8b829fbdca555d702778413acddf9b83116610e6dfa"
)


class Field(NamedTuple):
    name: str
    kind: str  # I is a four-byte integer; the others are text
    width: int

    @property
    def size(self) -> int:
        return 4 if self.kind == "I" else 2 * self.width

    def pack(self, value: Any) -> bytes:
        if self.kind == "I":
            return struct.pack("<i", value or 0)
        text = str(value or "")
        text = text.zfill(self.width) if self.kind in "NDT" else text.ljust(self.width)
        return utf16(text)[: self.size]

    def unpack(self, data: bytes) -> Any:
        if self.kind == "I":
            return int.from_bytes(data, "little", signed=True)
        return text_of(data)


def fields(spec: str) -> list[Field]:
    """From "NAME:C30 COUNT:I"."""
    pairs = (item.split(":") for item in spec.split())
    return [Field(name, kind[0], int(kind[1:] or 0)) for name, kind in pairs]


def pack_row(layout: Sequence[Field], row: Mapping[str, Any]) -> bytes:
    return b"".join(field.pack(row.get(field.name)) for field in layout)


def utf16(text: str) -> bytes:
    return text.encode("utf-16-le")


def text_of(data: bytes) -> str:
    return data.decode("utf-16-le", "replace").rstrip()


def encode(records: Sequence[Record]) -> bytes:
    """Each record is its tag, its length, its value and its tag again."""
    return b"".join(
        struct.pack(f">HH{len(value)}sH", tag, len(value), value, tag)
        for tag, value in (*records, (Tag.END, b""))
    )


def decode(data: bytes) -> Iterator[Record]:
    position = 0
    while True:
        tag, length = struct.unpack_from(">HH", data, position)
        if tag == Tag.END:
            return
        yield tag, data[position + 4 : position + 4 + length]
        position += length + 6


def failure(kind: str, message_id: str, tag: Tag, text: str) -> list[Record]:
    area, number = message_id.split()
    return [
        (Tag.REPLY, b""),
        (Tag.MESSAGE_CLASS, utf16(area)),
        (Tag.MESSAGE_TYPE, utf16(kind)),
        (Tag.MESSAGE_NUMBER, utf16(number)),
        (tag, utf16(text)),
    ]


def password_of(value: bytes) -> str:
    """A logon sends a four-byte seed, and then the password under a mask made from it."""
    seed = int.from_bytes(value[:4], "little")
    start = seed ^ seed << 1 ^ seed >> 5
    return "".join(
        chr((byte ^ _MASK[(start + i) % 64] ^ i * (i * seed - 1)) & 0xFF)
        for i, byte in enumerate(value[4:])
    )
