"""Archives and git's packs. Their members are not inspected, whether compressed or stored.

A server shows a file as a page if its name or its type says so, and a browser if its first bytes
do. So all three have to say that it is an archive.
"""

import re

from xssguard.inputs.bodies.content import Content, Span
from xssguard.text.octets import percent_decode
from xssguard.verdict import Place

_ZIP_MAGIC = b"PK\x03\x04"
_ZIP_NAME = re.compile(
    r"[\w ()+,@-]++(?:\.(?!s?html?\b|x[hm]|svg)[\w ()+,@-]++(?=\.))*+"
    r"\.(?:zip|[jw]ar|apk|whl|nupkg|epub|docx|xlsx|pptx|od[tsp])",
    re.IGNORECASE,
)
_ZIP_TYPE = re.compile(
    rb"application/(?:zip|x-zip-compressed|java-archive|epub\+zip"
    rb"|vnd\.(?:android|oasis\.opendocument|openxmlformats-officedocument)\.[\w.-]++)",
    re.IGNORECASE,
)
_PAGE_NAME = re.compile(rb"\.(?:[sx]?html?|xht|xml|xsl|svg|php|jsp|asp)", re.IGNORECASE)
_UNKNOWN_TYPE = b"application/octet-stream"
_PUSH_TYPE = b"application/x-git-receive-pack-request"
_PACK_START = b"0000PACK\x00\x00\x00\x02"
_PUSH_COMMAND = re.compile(rb"[0-9a-f]{4}(?:[0-9a-f]{40}|shallow |push-cert)")


def is_zip(content: Content, target: bytes) -> bool:
    if content.span.read(4) != _ZIP_MAGIC or _PAGE_NAME.search(percent_decode(target)):
        return False
    types = [each for each in content.content_types if each.lower() != _UNKNOWN_TYPE]
    if not all(map(_ZIP_TYPE.fullmatch, types)):
        return False
    if content.place is Place.UPLOAD:
        return bool(content.filenames) and all(map(_ZIP_NAME.fullmatch, content.filenames))
    return content.place is Place.BODY and not content.depth and bool(types)


def push_commands(content: Content, target: bytes) -> Span | None:
    """What comes before the pack in a git push: the names of branches, which pages show."""
    span = content.span
    if content.depth or content.content_types != (_PUSH_TYPE,):
        return None
    if b"?" in target or not target.endswith(b"/git-receive-pack"):
        return None
    end = span.find(_PACK_START, span.start) if _PUSH_COMMAND.match(span.read(64)) else -1
    return span._replace(end=end) if end >= 0 else None
