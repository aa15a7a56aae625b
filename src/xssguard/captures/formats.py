"""The formats that can be asked for by name."""

from enum import StrEnum


class InputFormat(StrEnum):
    AUTO = "auto"
    ACCESS_LOG = "access-log"
    W3C = "w3c"
    MODSECURITY = "modsecurity"
    JSONL = "jsonl"
    JSON = "json"
    HAR = "har"
    HTTP = "http"
    CSV = "csv"
    LINES = "lines"
    DOM = "dom"
