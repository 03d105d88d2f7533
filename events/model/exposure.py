"""Marks on the fields of a result, which say what a model may see of one that is private.

It sees a field only if that is marked `Open`. So a field that is added later is withheld.
"""

from typing import Annotated, TypeVar

T = TypeVar("T")

OPEN, NOTICE = "open", "notice"
SYSTEM, SUBJECT = "names a system", "names a subject"

Open = Annotated[T, OPEN]
Notice = Annotated[T, NOTICE]  # in its place the model is told that something is withheld

# These are open too, and say whose data the result holds. So does a field named `private`.
SystemName = Annotated[T, OPEN, SYSTEM]
SubjectName = Annotated[T, OPEN, SUBJECT]
