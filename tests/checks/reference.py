"""Writes the reference part of docs/checks.md: python -m tests.checks.reference"""

from pathlib import Path

from heartbeat.checks.catalog import CATALOG, MORNING

PAGE = Path(__file__).resolve().parents[2] / "docs" / "checks.md"
MARK = "<!-- All that follows is generated from the declarations. -->\n"


def section(builtin):
    notes = [f"{builtin.description}. Category `{builtin.category}`."]
    notes.append(f"It rests on {builtin.rests_on}.")
    if builtin.slower > 1:
        notes.append(f"Unless the task has `every`, it is read in one beat of {builtin.slower}.")
    if any(task["check"]["type"] == builtin.type for task in MORNING):
        notes.append("Part of the morning preset.")
    if builtin.private:
        notes.append("Its findings never reach a model.")
    lines = ["", f"### `{builtin.type}`", "", " ".join(notes), ""]
    lines += ["| Field | Kind | Meaning | Default |", "|---|---|---|---|"]
    for field in builtin.fields:
        default = "required" if field.required else field.default or ""
        lines.append(f"| `{field.name}` | {field.kind} | {field.help} | {default} |")
    return [*lines, "", "Least rights:", "", *(f"- `{right}`" for right in builtin.rights)]


def page():
    lines = [line for builtin in CATALOG.values() for line in section(builtin)]
    return PAGE.read_text("utf-8").partition(MARK)[0] + MARK + "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8", newline="\n")
