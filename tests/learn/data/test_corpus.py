import hashlib
import json

import pytest
from support import need_corpus

from xssguard.errors import InputError
from xssguard.learn.data.corpus import Source, data_files, read_sources
from xssguard.learn.data.files import read_rows


def make_corpus(folder, **changes):
    entries = []
    for use in ("train", "evaluate"):
        content = json.dumps({"text": use, "label": 0}).encode()
        (folder / f"{use}.jsonl").write_bytes(content)
        entry = {
            "file": f"{use}.jsonl",
            "description": "words",
            "use": use,
            "licence": "MIT",
            "labelled_by": "model-labelled",
            "sha256": hashlib.sha256(content).hexdigest(),
            "upstream": [{"repository": "https://example.org/words"}] * 2,
        }
        entries.append({key: value for key, value in (entry | changes).items() if value})
    (folder / "sources.json").write_text(json.dumps(entries))
    return folder


def test_sources_are_chosen_by_use(tmp_path):
    train, repositories = tmp_path / "train.jsonl", ("https://example.org/words",)
    assert read_sources(make_corpus(tmp_path), "train") == [
        Source("train", train, "train", "MIT", "model-labelled", repositories, "words")
    ]
    assert data_files([tmp_path, train]) == [train, tmp_path / "evaluate.jsonl"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sha256": "0" * 64}, "does not match its checksum"),
        ({"file": "gone.jsonl"}, "but missing"),
        ({"file": "../train.jsonl"}, "outside the corpus"),
        ({"use": "both"}, 'must be "train" or "evaluate"'),
        ({"licence": None}, "lacks 'licence'"),
    ],
)
def test_a_damaged_corpus_is_refused(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        read_sources(make_corpus(tmp_path, **changes))


def test_a_plain_folder_is_no_corpus(tmp_path):
    with pytest.raises(InputError, match=r"no sources\.json"):
        read_sources(tmp_path)


def test_the_public_corpus_reads_with_its_published_counts():
    folder = need_corpus()
    entries = json.loads((folder / "sources.json").read_text("utf-8"))
    for source, entry in zip(read_sources(folder), entries, strict=True):
        labels = [row.label for row in read_rows(source.path) if row.source == source.name]
        counts = entry["counts"]
        assert (labels.count(1), labels.count(0)) == (counts["xss"], counts["benign"])
