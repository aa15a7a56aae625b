"""Search for crashes and disagreements, guided by coverage.

Usage: explore.py TARGET FOLDER [libFuzzer's options, or a saved input to run again]
"""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["xssguard"]):
    from targets import TARGETS, WORDS, guard


def main(name, folder, *options):
    target, corpus = TARGETS[name], Path(folder, name)
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)
    dictionary = Path(folder, "words.dict")
    dictionary.write_text(
        "".join('"\\x' + word.hex(" ").replace(" ", "\\x") + '"\n' for word in WORDS)
    )
    guard()
    defaults = [
        f"-dict={dictionary}",
        f"-artifact_prefix={corpus}-",
        "-max_len=1536",
        "-timeout=10",
    ]
    has_inputs = any(not option.startswith("-") for option in options)
    inputs = [] if has_inputs else [str(corpus)]
    atheris.Setup([sys.argv[0], *defaults, *options, *inputs], target.check)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
