"""The conversation with an RFC client: handshake, logon, and one call after another."""

import asyncio
import struct
from contextlib import suppress

from heartbeat.simulator.rfc import wire
from heartbeat.simulator.rfc.functions import Function, Raised, Values, find
from heartbeat.simulator.rfc.wire import Record, Tag, utf16
from heartbeat.simulator.system import Dumped, System

MAX_REQUEST_BYTES = 2**22

# The first two bytes of a frame say what it is. A long call comes as PARTs and then RECEIVE.
_HELLO, _OPEN, _ALLOCATE = b"\x02\x03", b"\x06\x01", b"\x06\x05"
_CALL, _PART, _RECEIVE = b"\x06\xcb", b"\x06\x08", b"\x06\x09"
_HEADER = 80
_LOGON_PREFIX = 12  # "RFC" and nine digits, in EBCDIC
_ECHOED = (0x101, 0x103, 0x106)  # the client's capabilities, version and code page
_CODE_PAGE = b"4103"  # UTF-16, little-endian
_CONVERSATION = b"12345678"


class Gateway:
    def __init__(self, system: System) -> None:
        self.system = system
        self._conversations: set[asyncio.Task[None]] = set()

    def accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._converse(reader, writer))
        self._conversations.add(task)
        task.add_done_callback(self._conversations.discard)
        task.add_done_callback(lambda _: writer.close())

    def hang_up(self) -> None:
        for task in self._conversations:
            task.cancel()

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Ends when the client leaves, or sends what is not RFC."""
        system, password, request = self.system, None, b""
        with suppress(EOFError, OSError, LookupError, struct.error):
            while True:
                size = int.from_bytes(await reader.readexactly(4))
                if len(request) + size > MAX_REQUEST_BYTES:
                    return
                frame = await reader.readexactly(size)
                if frame[:2] in (_CALL, _PART):
                    request += frame[_HEADER:]
                if frame[:2] in (_CALL, _RECEIVE):
                    await system.receive()
                    if system.outage == "down" or password not in (None, system.password):
                        return
                    if password is None:
                        records, password = self._log_on(request[_LOGON_PREFIX:])
                    else:
                        records = self._call(request)
                    reply, request = _reply(records), b""
                else:
                    reply = _handshake(frame)
                if reply:
                    writer.write(len(reply).to_bytes(4) + reply)
                    await writer.drain()

    def _log_on(self, request: bytes) -> tuple[list[Record], str | None]:
        given = dict(wire.decode(request))
        echo = [(tag, given[tag]) for tag in _ECHOED]
        user, client = (given[tag].decode("latin-1") for tag in (Tag.USER, Tag.CLIENT))
        password = wire.password_of(given[Tag.PASSWORD])
        if not self.system.log_on(user, password, client):
            refusal = "Name or password is incorrect"
            return echo + wire.failure("X", "00 152", Tag.MESSAGE, refusal), None
        about = {
            Tag.SID: self.system.sid,
            Tag.INSTANCE: "00",
            Tag.HOST: "saphost",
            Tag.RELEASE: "758",
            Tag.KERNEL: "793",
        }
        return [
            *echo,
            *((tag, utf16(text)) for tag, text in about.items()),
            *wire.SUCCESS,
        ], password

    def _call(self, request: bytes) -> list[Record]:
        records = list(wire.decode(request))
        try:
            called = wire.text_of(dict(records)[Tag.FUNCTION])
            if called in self.system.denied_functions:
                raise self.system.dump("RFC_NO_AUTHORITY", "SAPMSSY1")
            if self.system.outage == "errors":
                raise Dumped("DBSQL_SQL_ERROR")
            function = find(self.system, called)
            results = function.run(self.system, _arguments(function, records))
        except Raised as raised:
            return wire.failure("E", raised.message_id, Tag.EXCEPTION, raised.key)
        except Dumped as dumped:
            failure = wire.failure("X", "00 341", Tag.RUNTIME_ERROR, str(dumped))
            return [*failure, (Tag.MESSAGE, utf16(f"Runtime error {dumped} in {called}"))]
        reply = list(wire.SUCCESS)
        for number, (name, value) in enumerate(results.items(), 1):
            direction, _, structure, layout = function.parameters[name]
            if direction == "T":
                width = sum(field.size for field in layout)
                reply += [
                    (Tag.TABLE, utf16(name)),
                    (Tag.TABLE_NUMBER, struct.pack(">I", number)),
                    (Tag.TABLE_SIZE, struct.pack(">II", width, len(value))),
                    *((Tag.ROW, wire.pack_row(layout, row)) for row in value),
                ]
            else:
                packed = wire.pack_row(layout, value if structure else {name: value})
                reply += [(Tag.PARAMETER, utf16(name)), (Tag.VALUE, packed)]
        self.system.sent += sum(len(value.rstrip(b" \0")) + 1 for _, value in reply)
        return reply


def _arguments(function: Function, records: list[Record]) -> Values:
    """Of a table's rows only the first field is read: no function here needs more."""
    parameters = function.parameters
    given: Values = {
        name: [] if parameter.structure else parameter.layout[0].unpack(b"")
        for name, parameter in parameters.items()
    }
    name = ""
    for tag, value in records:
        if tag in (Tag.PARAMETER, Tag.TABLE):
            name = wire.text_of(value)
        elif tag in (Tag.VALUE, Tag.ROW) and name in parameters:
            field = parameters[name].layout[0]
            content = field.unpack(value[: field.size])
            if tag == Tag.ROW:
                given[name].append({field.name: content})
            else:
                given[name] = content
    return given


def _handshake(frame: bytes) -> bytes:
    """The client's own frame comes back, with our side filled in. Some frames get no answer."""
    reply = bytearray(frame[:_HEADER])
    if frame[:2] == _HELLO:
        reply[20:24], reply[29], reply[55] = _CODE_PAGE, 0x0F, 0xFB
    elif frame[:2] == _OPEN:
        reply[40:48] = _CONVERSATION
    elif frame[:2] == _ALLOCATE:
        reply[40:48], reply[69:73] = _CONVERSATION, _CODE_PAGE
    else:
        return b""
    return bytes(reply)


def _reply(records: list[Record]) -> bytes:
    body = wire.encode(records)
    header = struct.pack(
        ">4s12xI20x8s8xII15xB", _CALL + b"\2\0", 500, _CONVERSATION, len(body), 1, 4
    )
    return header + body
