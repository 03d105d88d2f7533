"""What is declared once is in every face."""

from typing import Annotated, TypedDict

import pytest

from events.model.alert import AlertJson
from events.model.task import FIELDS
from heartbeat import operations
from heartbeat.faces.cli.fields import OPTIONS
from heartbeat.faces.mcp.privacy import WITHHELD, Privacy
from heartbeat.faces.mcp.tools import TAKES
from heartbeat.operations import declaration, form


@pytest.mark.parametrize("name", sorted(FIELDS.keys() - {"id"}))
def test_a_field_of_a_task_is_in_every_face_that_it_does_not_decline(name):
    field = FIELDS[name]
    said = {name: said for said, name in form.spoken_fields().items()}.get(name)
    assert name in TAKES["add_task"] and name in TAKES["update_task"]
    assert (name in {option.key for option in OPTIONS}) == (field.flags is not None)
    assert (said in form.spoken_actions()["add_task"].fields) == field.spoken


class Greeting(TypedDict):
    text: str


async def test_a_new_operation_is_a_command_with_its_options_and_defaults(heartbeat, monkeypatch):
    monkeypatch.setitem(declaration.DECLARED, "greet-twice", None)

    @declaration.operation("reads")
    async def greet_twice(
        call,
        *,
        name: Annotated[str, declaration.About("Whom.", flags=None, metavar="NAME")],
        how_often: Annotated[int, declaration.About("How often.")] = 2,
    ) -> Greeting:
        return {"text": name * how_often}

    assert (await heartbeat("greet-twice", "a")).out == '{"text": "aa"}\n'
    assert (await heartbeat("greet-twice", "a", "--how-often", "3")).out == '{"text": "aaa"}\n'
    assert (await heartbeat("greet-twice", "a", "--how-often", "x")).code == 2


async def test_help_lists_every_command_and_a_slip_gets_a_hint(heartbeat):
    listed = (await heartbeat("--help")).out.split()
    commands = [name for name, found in operations.everything().items() if found.is_command]
    assert set(commands) <= set(listed)
    assert "Did you mean 'remove'" in (await heartbeat("remvoe")).err


def test_a_field_that_nobody_has_marked_is_withheld_from_a_private_result():
    alert = {"id": "a1", "title": "Pay", "body": "Pay", "addedLater": "Pay", "private": True}
    assert Privacy(None).shown([alert], list[AlertJson]) == [
        {"id": "a1", "title": WITHHELD, "private": True}
    ]
