"""Review of training rows, the playground, models and federation runs."""

from itertools import islice
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query, Request, Response
from starlette.datastructures import MultiDict

from xssguard.console.access import Analyst, SignedForm, local_address
from xssguard.console.charts import PERIODS
from xssguard.console.exports import DATA_SET_NAME, data_set_lines
from xssguard.console.pages.alerts import PAGE, Id, download
from xssguard.console.rendering import render, see
from xssguard.console.site import Site, TheSite
from xssguard.console.store import labels, marks, tallies
from xssguard.errors import InputError
from xssguard.limits import Budget, Limits, OutOfWorkError
from xssguard.records.runs import REPORT, RunReport, read_report
from xssguard.text.decoding import Reading, iter_readings
from xssguard.verdict import Context

MAX_PLAYGROUND_CHARS = 20_000
_MOST_READINGS = 12
_LABELS = {"waiting": None, "attack": 1, "benign": 0}

router = APIRouter()


@router.get("/review")
def review(
    request: Request,
    site: TheSite,
    show: Literal["waiting", "attack", "benign"] = "waiting",
    skip: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> Response:
    with site.database.reading() as connection:
        counts = labels.counts(connection)
        samples = labels.page(connection, _LABELS[show], PAGE, skip)
    return render(
        request,
        "review",
        show=show,
        counts={name: counts[label] for name, label in _LABELS.items()},
        samples=samples,
        following=skip + PAGE if skip + PAGE < counts[_LABELS[show]] else None,
        file_name=DATA_SET_NAME,
    )


@router.post("/review/{number}")
def review_sample(site: TheSite, user: Analyst, number: Id, form: SignedForm) -> Response:
    if (label := form.get("label")) == "remove":
        labels.remove(site.database, number, user.name)
    elif label in _LABELS:
        marks.review(site.database, number, _LABELS[label], user.name)
    else:
        raise HTTPException(400, "Choose attack, benign or remove.")
    return see(local_address(form.get("back", "/review")))


@router.get("/labels.jsonl")
def export_labels(site: TheSite) -> Response:
    lines = "".join(data_set_lines(labels.labelled_rows(site.database)))
    return Response(lines, media_type="application/x-ndjson", headers=download(DATA_SET_NAME))


@router.get("/playground")
def playground(request: Request) -> Response:
    return render(request, "playground", contexts=Context, text="", context="", verdict=None)


@router.post("/playground")
def judge(request: Request, site: TheSite, form: SignedForm) -> Response:
    """Posted, so that the value stays out of histories and logs. Nothing is stored."""
    text, context = pasted_value(form), form.get("context", "")
    if context and context not in tuple(Context):
        raise HTTPException(400, "That is not a page context.")
    return render(
        request,
        "playground",
        contexts=Context,
        text=text,
        context=context,
        verdict=site.guard.check(text, context or None),
        threshold=site.bundle.manifest.threshold,
        readings=_readings(text),
        opinion=site.second_opinion(text),
        teacher=site.bundle.manifest.teacher,
    )


@router.get("/models")
def models(request: Request, site: TheSite) -> Response:
    with site.database.reading() as connection:
        seen = tallies.top(connection, "model", PERIODS["30d"], 10)
    runs, problems = _runs(site)
    return render(
        request,
        "models",
        bundle=site.bundle,
        seen=seen,
        runs=sorted(runs.items(), key=lambda run: run[1].started.timestamp(), reverse=True),
        problems=problems,
        folder=str(site.runs),
    )


@router.get("/models/run")
def run(request: Request, site: TheSite, folder: str) -> Response:
    if (report := _runs(site)[0].get(folder)) is None:
        raise HTTPException(404, "There is no such run.")
    return render(request, "run", run=report)


def pasted_value(form: MultiDict) -> str:
    # A browser sends each of a textarea's line breaks as two characters.
    text: str = form.get("text", "").replace("\r\n", "\n")
    if len(text) > MAX_PLAYGROUND_CHARS:
        limit = f"{MAX_PLAYGROUND_CHARS:,} characters"
        raise HTTPException(
            413, f"Nothing was judged: the console takes {limit}. Use `xssguard check -`."
        )
    return text


def _readings(text: str) -> list[Reading]:
    try:
        return list(islice(iter_readings(text, Budget(Limits().work)), 1, _MOST_READINGS))
    except OutOfWorkError:
        return []


def _runs(site: Site) -> tuple[dict[str, RunReport], list[str]]:
    """One damaged report must not hide the others."""
    runs, problems = {}, []
    for path in site.runs.glob(f"*/{REPORT}"):
        try:
            runs[path.parent.name] = read_report(path.parent)
        except (InputError, OSError) as error:
            problems.append(str(error))
    return runs, problems
