"""A tiny corpus folder."""

import hashlib
import json

from xssguard.learn.data.files import write_rows
from xssguard.records.rows import Row


def write_corpus(folder, train, evaluate=()):
    """Each name is a source, whose one benign row is that name."""
    entries = []
    for name in (*train, *evaluate):
        write_rows(path := folder / f"{name}.jsonl", [Row(label=0, text=name)])
        checksum = hashlib.sha256(path.read_bytes()).hexdigest()
        use = "train" if name in train else "evaluate"
        terms = {"licence": "MIT", "labelled_by": "upstream authors"}
        entries.append({"file": path.name, "sha256": checksum, "use": use, **terms})
    (folder / "sources.json").write_text(json.dumps(entries))
    return folder
