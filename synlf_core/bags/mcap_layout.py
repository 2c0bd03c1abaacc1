"""The parts of MCAP's format that we read and write ourselves."""

import struct

FOOTER, MESSAGE, CHUNK, MESSAGE_INDEX, DATA_END, PRIVATE = 0x02, 0x05, 0x06, 0x07, 0x0F, 0x80
RECORD_HEAD = struct.Struct("<BQ")
"""Opcode and length."""
MESSAGE_HEAD = struct.Struct("<HIQQ")
"""Channel, sequence number, time of recording and of publishing."""
CHUNK_HEAD = struct.Struct("<QQQII")
"""First and last time, unpacked size, checksum or 0, and the length of the compression's name, which follows."""
ENDING = RECORD_HEAD.pack(DATA_END, 4) + bytes(4) + RECORD_HEAD.pack(FOOTER, 20) + bytes(20) + b"\x89MCAP0\r\n"
"""Of a file that has no index."""
