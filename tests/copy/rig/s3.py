"""One S3 bucket over a local folder, addressed by path."""

import base64
import hashlib
import io
import re
import threading
import zlib
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from rig.wire import Refusal, Request, Response, unchunked

PAGE_KEYS = 1000
# Larger objects get the opaque tag of a multipart upload, which saves hashing them for each range.
HASHED_BYTES = 1 << 20
OPERATIONS = {"GET": "GetObject", "HEAD": "HeadObject", "PUT": "PutObject", "DELETE": "DeleteObject"}


def element(name: str, text: object) -> str:
    return f"<{name}>{escape(str(text))}</{name}>"


def document(root: str, parts: list[str], status: int = 200) -> Response:
    namespace = "" if root == "Error" else ' xmlns="http://s3.amazonaws.com/doc/2006-03-01/"'
    body = f'<?xml version="1.0" encoding="UTF-8"?>\n<{root}{namespace}>{"".join(parts)}</{root}>'
    return Response(status, body.encode(), {"Content-Type": "application/xml"})


def entity_tag(path: Path) -> str:
    status = path.stat()
    if status.st_size > HASHED_BYTES:
        return f'"{status.st_mtime_ns:032x}-2"'
    return f'"{hashlib.md5(path.read_bytes()).hexdigest()}"'


def checked_body(request: Request) -> bytes:
    body = request.body
    if "aws-chunked" in request.headers.get("Content-Encoding", ""):
        body = unchunked(io.BytesIO(body))
    checksum = request.headers.get("x-amz-checksum-crc32")
    if checksum and base64.b64decode(checksum) != zlib.crc32(body).to_bytes(4):
        raise Refusal("BadDigest", "The CRC32 you specified did not match the calculated checksum.")
    return body


def parameters(request: Request) -> dict[str, str]:
    return dict(parse_qsl(urlsplit(request.target).query, keep_blank_values=True))


def object_key(request: Request) -> str:
    return unquote(urlsplit(request.target).path[1:].partition("/")[2])


class S3:
    name = "s3"

    def __init__(self, bucket: str, folder: Path) -> None:
        self.bucket = bucket
        self.folder = folder
        # S3 may give fewer keys than were asked for, so a test may lower this.
        self.page_keys = PAGE_KEYS
        self.lock = threading.RLock()
        folder.mkdir(parents=True)

    def path(self, key: str) -> Path:
        if any(part in ("", ".", "..") for part in key.split("/")):
            raise Refusal("NotImplemented", f"A folder cannot hold the key {key!r}.", 501)
        return self.folder / key

    def listed(self, prefix: str = "") -> list[str]:
        """Hidden files are no objects: they are Hadoop's checksums, and writes that have not ended."""
        parent = prefix.rpartition("/")[0]
        start = self.path(parent) if parent else self.folder
        paths = [path for path in start.rglob("*") if path.is_file() and not path.name.startswith(".")]
        keys = [str(path.relative_to(self.folder)) for path in paths]
        return sorted(key for key in keys if key.startswith(prefix))

    def write(self, key: str, body: bytes) -> None:
        path = self.path(key)
        with self.lock:
            path.parent.mkdir(parents=True, exist_ok=True)
            unfinished = path.with_name(f".{path.name}")
            unfinished.write_bytes(body)
            unfinished.replace(path)

    def remove(self, key: str) -> None:
        """Folders stay, since Trino fails on a missing one where Athena finds no files."""
        with self.lock:
            if self.path(key).is_file():
                self.path(key).unlink()

    def operation(self, request: Request) -> str:
        asked = parameters(request)
        if object_key(request):
            is_plain = asked.keys() <= {"x-id"} and "x-amz-copy-source" not in request.headers
            return OPERATIONS.get(request.method, "") if is_plain else ""
        if request.method == "GET" and asked.get("list-type") == "2":
            return "ListObjectsV2"
        return "DeleteObjects" if request.method == "POST" and "delete" in asked else ""

    def refuse(self, refusal: Refusal) -> Response:
        return document("Error", [element("Code", refusal.code), element("Message", refusal)], refusal.status)

    def answer(self, request: Request) -> Response:
        if urlsplit(request.target).path.split("/")[1] != self.bucket:
            raise Refusal("NoSuchBucket", "The specified bucket does not exist", 404)
        with self.lock:
            match request.operation:
                case "GetObject" | "HeadObject":
                    return self.get_object(request)
                case "PutObject":
                    return self.put_object(request)
                case "DeleteObject":
                    self.check_conditions(request)
                    self.remove(object_key(request))
                    return Response(204)
                case "DeleteObjects":
                    return self.delete_objects(request)
                case "ListObjectsV2":
                    return self.list_objects(parameters(request))
        raise Refusal("NotImplemented", f"The stand-in lacks {request.method} {request.target}.", 501)

    def existing(self, request: Request) -> Path:
        path = self.path(object_key(request))
        if not path.is_file():
            raise Refusal("NoSuchKey", "The specified key does not exist.", 404)
        return path

    def check_conditions(self, request: Request) -> None:
        expected = request.headers.get("If-Match")
        has_changed = expected is not None and expected.strip('"') != entity_tag(self.existing(request)).strip('"')
        is_taken = request.headers.get("If-None-Match") == "*" and self.path(object_key(request)).is_file()
        if has_changed or is_taken:
            raise Refusal("PreconditionFailed", "At least one of the pre-conditions you specified did not hold", 412)

    def get_object(self, request: Request) -> Response:
        path = self.existing(request)
        self.check_conditions(request)
        headers = {"ETag": entity_tag(path), "Accept-Ranges": "bytes"}
        # S3 ignores a range that it cannot parse.
        span = re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("Range", ""))
        if not span:
            return Response(200, path.read_bytes(), headers)
        size = path.stat().st_size
        first = int(span[1])
        last = min(int(span[2] or size), size - 1)
        if first >= size:
            raise Refusal("InvalidRange", "The requested range is not satisfiable", 416)
        with path.open("rb") as file:
            file.seek(first)
            body = file.read(last - first + 1)
        return Response(206, body, headers | {"Content-Range": f"bytes {first}-{last}/{size}"})

    def put_object(self, request: Request) -> Response:
        if request.headers.get("If-None-Match", "*") != "*":
            raise Refusal("NotImplemented", "If-None-Match takes only *.", 501)
        self.check_conditions(request)
        self.write(object_key(request), checked_body(request))
        return Response(headers={"ETag": entity_tag(self.existing(request))})

    def delete_objects(self, request: Request) -> Response:
        if not any(name.lower().startswith(("content-md5", "x-amz-checksum-")) for name in request.headers):
            raise Refusal("InvalidRequest", "Missing required header for this request: Content-MD5")
        asked = ElementTree.fromstring(checked_body(request))
        keys = [key.text or "" for key in asked.iterfind("{*}Object/{*}Key")]
        if not 1 <= len(keys) <= PAGE_KEYS:
            raise Refusal("MalformedXML", "The XML you provided did not validate against our published schema")
        for key in keys:
            self.remove(key)
        reported = [] if asked.findtext("{*}Quiet") == "true" else keys
        return document("DeleteResult", [f"<Deleted>{element('Key', key)}</Deleted>" for key in reported])

    def list_objects(self, asked: dict[str, str]) -> Response:
        prefix = asked.get("prefix", "")
        delimiter = asked.get("delimiter")
        after = bytes.fromhex(asked.get("continuation-token", "")).decode() or asked.get("start-after", "")
        entries = {}
        for key in self.listed(prefix):
            if delimiter and delimiter in key[len(prefix) :]:
                shared = key[: key.index(delimiter, len(prefix)) + len(delimiter)]
                entries[shared] = f"<CommonPrefixes>{element('Prefix', shared)}</CommonPrefixes>"
            elif description := self.describe(key):
                entries[key] = description
        names = [name for name in entries if name > after]
        page = names[: min(int(asked.get("max-keys", PAGE_KEYS)), self.page_keys)]
        is_truncated = len(page) < len(names)
        parts = [element("Name", self.bucket), element("Prefix", prefix), element("KeyCount", len(page))]
        parts.append(element("IsTruncated", str(is_truncated).lower()))
        if is_truncated:
            parts.append(element("NextContinuationToken", page[-1].encode().hex()))
        return document("ListBucketResult", parts + [entries[name] for name in page])

    def describe(self, key: str) -> str | None:
        """Gives nothing for a file that Trino has just removed."""
        try:
            status = self.path(key).stat()
        except FileNotFoundError:
            return None
        modified = datetime.fromtimestamp(status.st_mtime, UTC).strftime("%Y-%m-%dT%H:%M:%S.000Z")
        parts = [element("Key", key), element("LastModified", modified), element("Size", status.st_size)]
        return f"<Contents>{''.join(parts)}</Contents>"
