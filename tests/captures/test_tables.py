import pytest

from xssguard.errors import InputError
from xssguard.records import tables
from xssguard.records.tables import open_table, read_table

ROWS = [["a, b; c", "0"], ['<a href="x">', "1"]]


@pytest.mark.parametrize("known", [(), ("text", "label")])
@pytest.mark.parametrize(
    ("content", "lines"),
    [
        ('text,label\n"a, b; c",0\n"<a href=""x"">",1\n', [2, 3]),
        ('\ufefftext,label\r\n"a, b; c",0\r\n"<a href=""x"">",1', [2, 3]),
        ('text,label\r"a, b; c",0\r"<a href=""x"">",1\r', [2, 3]),
        (' Text ;LABEL\n"a, b; c";0\n"<a href=""x"">";1\n', [2, 3]),
        ('text\tlabel\na, b; c\t0\n<a href="x">\t1\n', [2, 3]),
        ('sep=|\ntext|label\na, b; c|0\n<a href="x">|1\n', [3, 4]),
        ('Export\n\ntext,label\n"a, b; c",0\n,\n\n"<a href=""x"">",1\n', [4, 7]),
        ('Export of March;\n;\ntext;label\n"a, b; c";0\n"<a href=""x"">";1\n', [4, 5]),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content, lines, known):
    path = tmp_path / "table.csv"
    path.write_bytes(content.encode())
    with open_table(path, known) as table:
        rows = list(table.rows)
    assert table.columns == ["text", "label"]
    assert (table.column("missing", "Label"), table.column("missing")) == (1, None)
    assert [row.cells for row in rows] == ROWS
    assert [row.line for row in rows] == lines


def test_huge_and_multi_line_cells_keep_their_line_numbers():
    huge = "x" * 2_000_000
    table = read_table(["a,b\n", '"one\n', "\n", 'two",1\n', f"{huge},2\n"])
    assert [(row.line, row.cells) for row in table.rows] == [
        (2, ["one\n\ntwo", "1"]),
        (5, [huge, "2"]),
    ]


def test_a_table_without_a_header_keeps_its_first_row():
    table = read_table(["<b>,0\n", "c,1\n"])
    assert table.header is None
    assert [row.cells for row in table.rows] == [["<b>", "0"], ["c", "1"]]


def test_one_column_is_not_cut_at_the_semicolons_in_its_values():
    table = read_table(["payload\n", "a;b\n", "c;d\n"], ["payload"])
    assert [row.cells for row in table.rows] == [["a;b"], ["c;d"]]


@pytest.mark.parametrize("limit", [20, 10_000])
def test_a_quote_that_never_closes_costs_only_its_own_row(monkeypatch, limit):
    monkeypatch.setattr(tables, "MAX_ROW_CHARS", limit)
    rows = list(read_table(["a,b\n", '"open,1\n', *["fine,2\n"] * 50]).rows)
    assert rows[0] == (2, ['"open', "1"], '"open,1\n', False)
    assert rows[1:] == [(line, ["fine", "2"], "fine,2\n", True) for line in range(3, 53)]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_another_encoding_is_named_as_the_cause(tmp_path, encoding):
    path = tmp_path / "table.csv"
    text = "text,label\ncafé,0\n" if encoding == "cp1252" else "text,label\ncafe,0\n"
    path.write_bytes(text.encode(encoding))
    with pytest.raises(InputError, match="not UTF-8"), open_table(path) as table:
        list(table.rows)
