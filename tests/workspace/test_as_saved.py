"""What would be misread in silence is either understood or named."""

import json

import pytest

from events.model.errors import BadInput
from heartbeat.workspace.files import parse_json
from tests.rig import DUMPS

CLEAN = {"id": "a", "connectionId": "dev100", "cooldownMinutes": 30, "check": {"type": "dumps"}}
TYPED = {"ID": "a", "connectionID": "DEV100", "cooldown_minutes": 30, "Check": {"Type": "dumps"}}


async def test_keys_in_any_letter_case_give_the_clean_files_task(rig):
    rig.write({"Version": 1, "description": "Ours", "Tasks": [TYPED | {"Enabled": False}]})
    await rig.start()
    (task,) = rig.file()["tasks"]
    assert task.items() >= (CLEAN | {"enabled": False}).items()
    assert not task.keys() & TYPED.keys()


async def test_commands_take_keys_in_any_letter_case_too(rig):
    await rig.start()
    assert (await rig.call("add", task=TYPED)).items() >= CLEAN.items()
    edited = await rig.call("edit", taskId="a", changes={"CooldownMinutes": 5})
    assert edited["cooldownMinutes"] == 5


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"connectionID": "prd100"}, 'connectionId is given twice, once as "connectionID"'),
        ({"alertThreshold": "1.000"}, 'alertThreshold: "1.000" may be 1000 or 1.'),
        ({"cooldownMinutes": "1,500"}, 'cooldownMinutes: "1,500" may be 1500 or 1.5.'),
        ({"startAt": "03/04/2027 10:00"}, 'startAt: "03/04/2027 10:00" is not a time'),
        ({"startAt": "2027-10-31T02:30"}, "comes twice, as clocks go back"),
    ],
)
async def test_an_ambiguous_task_is_named_and_kept_and_the_others_run(rig, fields, cause):
    rig.configure('timezone = "Europe/Berlin"')
    await rig.start(DUMPS | fields, DUMPS | {"id": "other"})
    assert cause in rig.alerts()[0]["body"]
    assert [task["state"] for task in await rig.call("list")][1] == "active"
    assert rig.file()["tasks"][0].keys() >= fields.keys()


async def test_a_key_typed_above_its_twin_is_named_with_both_lines(rig):
    await rig.start(DUMPS)
    text = rig.workspace.watchlist.read_text().replace('"id"', '"enabled": false,\n"id"')
    rig.write(text)
    await rig.reload()
    assert '"enabled" is given twice, first in line 9' in rig.alerts()[0]["body"]
    assert rig.workspace.watchlist.read_text() == text


def test_text_and_comments_that_look_like_keys_are_not_taken_for_them():
    text = """{a: "a: }", /* a: { */ 'b': {a: 'it\\'s a: {'}, // "b": }\n c: [{a: 1}, {a: 2}]}"""
    assert parse_json("x", text)["c"] == [{"a": 1}, {"a": 2}]
    with pytest.raises(BadInput, match='line 2: "b" is given twice'):
        parse_json("x", text.replace(" c:", " b:"))


async def test_a_misspelt_field_is_in_the_status(rig):
    rig.write(json.dumps(DUMPS | {"enabeld": False}))
    await rig.start()
    assert 'Did you mean "enabled"?' in (await rig.call("status"))["warnings"][0]
