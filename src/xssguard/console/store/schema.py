"""The tables. A change here needs a migration, and a test compares the two."""

from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, MetaData, Table, Text

metadata = MetaData()
# Only SQLite's INTEGER numbers rows by itself, and it has 64 bits.
_Id = BigInteger().with_variant(Integer, "sqlite")
# The columns of `alerts` that have an index each, the most telling first.
INDEXED = ("sender", "campaign", "route", "field")

# Times are milliseconds since 1970.
alerts = Table(
    "alerts",
    metadata,
    Column("id", _Id, primary_key=True),
    Column("incident", Text, nullable=False, unique=True),
    Column("time", BigInteger, nullable=False),
    *(
        Column(name, Text, nullable=False)
        for name in ("action", "variant", "route", "field", "sender", "instance", "campaign")
    ),
    Column("label", Text, nullable=False),
    Column("words", Text, nullable=False),
    Index("alerts_by_time", "time", "id"),
    *(Index(f"alerts_by_{name}", name, "time", "id") for name in INDEXED),
    # A search then reads this alone, and not rows that lie scattered among the documents.
    # PostgreSQL keeps each table in a file of its own, and could not index long text.
    Index(
        "alerts_for_search",
        *("time", "id", "words", "label", "action", "variant", "instance", *INDEXED),
    ).ddl_if(dialect="sqlite"),
    sqlite_autoincrement=True,
)

documents = Table(
    "documents",
    metadata,
    Column("id", _Id, primary_key=True, autoincrement=False),
    Column("alert", Text, nullable=False),
    Column("basis", Text, nullable=False),
    Column("note", Text, nullable=False),
)

# How many alerts had `value` as their `facet` in the `width` milliseconds from `start`.
tallies = Table(
    "tallies",
    metadata,
    Column("facet", Text, primary_key=True),
    Column("width", Integer, primary_key=True),
    Column("value", Text, primary_key=True),
    Column("start", BigInteger, primary_key=True),
    Column("alerts", BigInteger, nullable=False),
    Column("reviewed", BigInteger, nullable=False, server_default="0"),
    Index("tallies_by_size", "facet", "width", "start", "alerts"),
    sqlite_with_rowid=False,
)

# Training rows. `text` is JSON, because PostgreSQL's text cannot hold every character.
samples = Table(
    "samples",
    metadata,
    Column("id", _Id, primary_key=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("text", Text, nullable=False),
    Column("context", Text),
    Column("place", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("suggested", Integer, nullable=False),
    Column("label", Integer),
    Column("alert", BigInteger, index=True),
    Column("standing", Text, nullable=False, server_default=""),
    sqlite_autoincrement=True,
)

holes = Table(
    "holes",
    metadata,
    *(
        Column(each, Text, primary_key=True)
        for each in ("application", "route", "field", "context")
    ),
    Column("source", Text, nullable=False),
    *(Column(name, BigInteger, nullable=False) for name in ("first", "last", "last_live", "alert")),
)

credentials = Table(
    "credentials",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("created", BigInteger, nullable=False),
    Column("creator", Text, nullable=False, server_default=""),
)

users = Table(
    "users",
    metadata,
    Column("name", Text, primary_key=True),
    Column("role", Text, nullable=False),
    Column("created", BigInteger, nullable=False),
)

history = Table(
    "history",
    metadata,
    Column("id", _Id, primary_key=True),
    Column("time", BigInteger, nullable=False),
    Column("operator", Text, nullable=False),
    Column("change", Text, nullable=False),
    sqlite_autoincrement=True,
)

# The alerts that an event of the history marked, with their labels.
marks = Table(
    "marks",
    metadata,
    Column("event", BigInteger, primary_key=True),
    Column("alert", BigInteger, primary_key=True, index=True),
    Column("before", Text, nullable=False),
    Column("after", Text, nullable=False),
    sqlite_with_rowid=False,
)

# The latest report of each process of an instance, and the ingest token that it came with.
processes = Table(
    "processes",
    metadata,
    Column("name", Text, primary_key=True),
    Column("process", Text, primary_key=True),
    Column("seen", BigInteger, nullable=False),
    Column("token", Text, nullable=False),
    Column("report", Text, nullable=False),
)

policies = Table(
    "policies",
    metadata,
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    Column("time", BigInteger, nullable=False),
    Column("operator", Text, nullable=False),
    Column("signed", Text, nullable=False),
)

# The cures of the current policy, by id, and how many requests have needed each since it was added.
uses = Table(
    "uses",
    metadata,
    Column("cure", Text, primary_key=True),
    *(Column(name, BigInteger, nullable=False) for name in ("added", "requests", "last")),
)

# A rejected one stays, so that the next run of `tune` does not bring it back.
proposals = Table(
    "proposals",
    metadata,
    Column("id", _Id, primary_key=True),
    Column("subject", Text, nullable=False, unique=True),
    Column("time", BigInteger, nullable=False),
    Column("token", Text, nullable=False),
    Column("cure", Text, nullable=False),
    Column("is_rejected", Boolean, nullable=False),
    sqlite_autoincrement=True,
)

settings = Table(
    "settings",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)
