"""Writes the table of checks in docs/checks.md: python -m tests.checks.reference"""

from pathlib import Path

from heartbeat.checks.catalog import CATALOG, MORNING

PAGE = Path(__file__).resolve().parents[2] / "docs" / "checks.md"
START = "<!-- Generated from the declarations: python -m tests.checks.reference -->\n"
END = "<!-- End of what is generated. -->\n"
RESTS_ON = {
    "recorded replies": "Replies",
    "other clients' code": "Code",
    "a schema alone": "Schema",
}


def filter_cell(field):
    note = "required" if field.required else field.default
    if field.name == "name" and not note:
        note = field.help.removeprefix("Only these ").split(", such")[0]
    return f"`{field.name}` ({note})" if note else f"`{field.name}`"


def row(builtin):
    is_in_preset = any(task["check"]["type"] == builtin.type for task in MORNING)
    finds = builtin.description
    if builtin.slower > 1:
        finds += f". Read every {5 * builtin.slower} minutes by default"
    if builtin.private:
        finds += ". Never sent to a model"
    rights = "; ".join(builtin.rights)
    cells = [
        f"`{builtin.type}`" + " ★" * is_in_preset,
        finds,
        ", ".join(map(filter_cell, builtin.fields)),
        builtin.category,
        rights.replace("S_TABU_NAM: ACTVT 03, TABLE ", "").replace("; Or ", "; or "),
        RESTS_ON[builtin.rests_on],
    ]
    return f"| {' | '.join(cells)} |"


def page():
    text = PAGE.read_text("utf-8")
    head = ["| Check | Finds | Filters, with defaults | Category | Least rights | Rests on |"]
    table = "\n".join([*head, "|---" * 6 + "|", *map(row, CATALOG.values())])
    return f"{text.partition(START)[0]}{START}\n{table}\n\n{END}{text.partition(END)[2]}"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8", newline="\n")
