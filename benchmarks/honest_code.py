"""Make a small corpus of honest code and documentation from a corpus's `unfiltered` folder.

Run: python benchmarks/honest_code.py corpus runs/honest-code
Rows that quote working markup are left out. Two whole repositories are kept for `evaluate`.
"""

import argparse
import hashlib
import json
import re
from dataclasses import replace
from pathlib import Path

from xssguard.learn.data.files import read_rows, write_rows

# By pattern, so that the detector does not choose the rows on which it is judged.
WORKING_MARKUP = re.compile(
    r"<script\b[^<>]*\ssrc=|(?<!`)<script\b.*</script|javascript:\S"
    # To a browser, JSX's `onSubmit={wrap(save)}` is a handler that calls `wrap`.
    r"""|\son[a-z]+=(?:\\?["']|\{[\w.]+\()""",
    re.IGNORECASE | re.DOTALL,
)
REPOSITORIES = {
    "vuejs/docs": ("train", "CC-BY-4.0"),
    "laravel/breeze": ("train", "MIT"),
    "fastapi/full-stack-fastapi-template": ("evaluate", "MIT"),
    "pallets/flask": ("evaluate", "BSD-3-Clause"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    files = (
        arguments.corpus / "unfiltered" / f"{name}.jsonl.gz" for name in ("markdown", "source")
    )
    rows = [row for file in files for row in read_rows(file) if not WORKING_MARKUP.search(row.text)]
    arguments.out.mkdir(parents=True, exist_ok=True)
    sources = []
    for repository, (use, licence) in REPOSITORIES.items():
        path = arguments.out / f"{repository.replace('/', '-')}.jsonl"
        write_rows(path, [replace(r, source=path.stem) for r in rows if r.group == repository])
        sources.append(
            {
                "file": path.name,
                "use": use,
                "licence": licence,
                "labelled_by": "model-labelled: benign by provenance; "
                "rows holding working markup removed by rule",
                "upstream": [{"repository": f"https://github.com/{repository}"}],
                "sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
            }
        )
    (arguments.out / "sources.json").write_text(json.dumps(sources, indent=1), "utf-8")


if __name__ == "__main__":
    main()
