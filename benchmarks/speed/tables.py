"""Results as Markdown."""


def print_table(title, rows):
    """Each row maps the same headings to its cells."""
    lines = [rows[0].keys(), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    print(f"\n## {title}\n")
    print("\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines), flush=True)


def megabytes(count):
    return f"{count / 1e6:,.0f}"
