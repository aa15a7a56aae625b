"""Values that the fields beside them show to be secrets, as `"type": "password"` does."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from xssguard.captures.records import Path, Paths, Record
from xssguard.inputs.privacy import Family, described_secrets
from xssguard.text.secrets import is_private_name


def with_secrets_hidden(record: Record) -> Record:
    """This is dear, so a scan leaves it until a record has to be judged."""
    groups = [(paths, texts) for paths, texts in record.siblings if len(texts) > 1]
    if not groups or not record.values:
        return record
    secrets = {text for group in groups for text in _described(*group)}
    secrets.update(value.text for value in record.values if is_private_name(value.name))
    values = [v._replace(hidden=True) if v.text in secrets else v for v in record.values]
    return replace(record, values=values)


def _described(paths: Paths, texts: Sequence[str]) -> Iterator[str]:
    families: dict[Path, Family] = {}

    def family(path: Path) -> Family:
        if path not in families:
            families[path] = Family(family(path[:-1]) if path else None, False)
        return families[path]

    for path, text in zip(paths, texts, strict=True):
        family(path[:-1]).texts.append(text)
        family(path[:-1]).is_positional = bool(path) and isinstance(path[-1], int)
    return described_secrets([*families.values()])
