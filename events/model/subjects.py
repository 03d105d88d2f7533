"""What an alert is about, and what can fail. It is stored as text, such as "task:dumps"."""

from typing import NamedTuple, NewType

Subject = NewType("Subject", str)

MODEL = Subject("model")
BUDGET = Subject("budget")  # the model's tokens
DIGEST = Subject("digest")
FILES = Subject("file")  # in `status`, whichever of them
DOCTOR = Subject("doctor")  # its test message


def task(id: str) -> Subject:
    """Its alerts, and the failures of its own read."""
    return Subject(f"task:{id}")


def invalid(task: str) -> Subject:
    return Subject(f"invalid:{task}")


def cut(task: str) -> Subject:
    """It has more results than one check reads."""
    return Subject(f"cut:{task}")


def connection(line: str) -> Subject:
    return Subject(f"connection:{line}")


def dumps(connection: str) -> Subject:
    """Its feed hides dumps."""
    return Subject(f"dumps:{connection}")


def part(connection: str, name: str) -> Subject:
    """A function, a query, or SQL as a whole."""
    return Subject(f"part:{connection}/{name}")


def system(connection: str) -> Subject:
    """It leads to another system than before."""
    return Subject(f"system:{connection}")


def channel(name: str) -> Subject:
    return Subject(f"channel:{name}")


def recipient(channel: str, name: str) -> Subject:
    return Subject(f"recipient:{channel}/{name}")


def file(name: str) -> Subject:
    return Subject(f"file:{name}")


def of_task(id: str) -> tuple[Subject, ...]:
    return task(id), invalid(id), cut(id)


class About(NamedTuple):
    """A subject, taken apart."""

    kind: str
    task: str | None = None
    connection: str | None = None
    channel: str | None = None
    detail: str = ""  # a part, a line's way, a recipient, or a file's name

    @property
    def name(self) -> str:
        return self.task or self.connection or self.channel or self.detail


def about(subject: Subject) -> About:
    kind, _, name = subject.partition(":")
    if kind in ("task", "invalid", "cut"):
        return About(kind, task=name)
    owner, _, detail = name.partition("/")
    if kind in ("connection", "dumps", "part", "system"):
        return About(kind, connection=owner, detail=detail)
    if kind in ("channel", "recipient"):
        return About(kind, channel=owner, detail=detail)
    return About(kind, detail=name)


def in_words(subject: Subject) -> str:
    """Such as "task dumps"."""
    taken_apart = about(subject)
    if taken_apart.kind == "part":
        return f"{taken_apart.detail} on {taken_apart.name.upper()}"
    return subject.replace(":", " ", 1)
