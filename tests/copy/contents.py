"""Reads what the files in the bucket hold, through their compression."""

import gzip
import re
import zlib
from contextlib import suppress
from pathlib import Path

import duckdb

from rig.s3 import S3

AVRO_MARKER_BYTES = 16


def avro_blocks(body: bytes) -> bytes:
    """Each block follows the marker that also ends the file, and starts with two numbers of varying length."""
    blocks = body.split(body[-AVRO_MARKER_BYTES:])[1:-1]
    payloads = [re.sub(rb"\A([\x80-\xff]*[\x00-\x7f]){2}", b"", block) for block in blocks]
    return b"".join(zlib.decompress(payload, wbits=-15) for payload in payloads)


def contents(path: Path) -> bytes:
    body = path.read_bytes()
    if body.startswith(b"\x1f\x8b"):
        return gzip.decompress(body)
    if body.startswith(b"Obj\x01"):
        return body + avro_blocks(body)
    if body.startswith(b"PAR1"):
        return body + str(duckdb.connect().execute("select * from read_parquet(?)", [str(path)]).fetchall()).encode()
    return body


def holding(s3: S3, text: str) -> list[str]:
    """The keys of the objects that hold a text, as it is or in hex."""
    keys = []
    for key in s3.listed():
        # Trino may be at work.
        with suppress(FileNotFoundError):
            body = contents(s3.path(key))
            if text.encode() in body or text.encode().hex().encode() in body.lower():
                keys.append(key)
    return keys
