"""Signatures, and scikit-learn's classifiers on character n-grams."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import re2
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from xssguard.experiments.networks import Scores
from xssguard.records.rows import Row

CLASSIFIERS: dict[str, Callable[..., Any]] = {
    "svm": LinearSVC,
    "random-forest": RandomForestClassifier,
    "decision-tree": DecisionTreeClassifier,
}
_MOST_NGRAMS = 10_000
_SIGNATURES = (
    r"<\s*/?\s*(?:script|iframe|frame|object|embed|applet)\b",
    r"""[\s"'/]on[a-z]{3,}\s*=""",
    r"(?:java|vb)script\s*:",
    r"data\s*:\s*text/html",
    r"\b(?:alert|confirm|prompt|eval|expression)\s*[(`]",
    r"document\s*\.\s*(?:cookie|write|location|domain)",
)
_ANY_SIGNATURE = re2.compile(f"(?i){'|'.join(_SIGNATURES)}".encode())


def match_signatures(texts: Sequence[str]) -> Scores:
    """A plain filter of the kind that the papers call rule-based. It is not a firewall's rules."""
    found = [bool(_ANY_SIGNATURE.search(text.encode("utf-8", "replace"))) for text in texts]
    return np.where(found, 1.0, -1.0)


def fit_classifier(name: str, rows: Sequence[Row], seed: int) -> Callable[[Sequence[str]], Scores]:
    ngrams = TfidfVectorizer(
        analyzer="char", ngram_range=(1, 3), sublinear_tf=True, max_features=_MOST_NGRAMS
    )
    pipeline = make_pipeline(ngrams, CLASSIFIERS[name](random_state=seed))
    pipeline.fit([row.text for row in rows], [row.label for row in rows])
    if hasattr(pipeline, "decision_function"):
        return lambda texts: np.asarray(pipeline.decision_function(texts))
    return lambda texts: np.asarray(pipeline.predict_proba(texts)[:, 1] - 0.5)
