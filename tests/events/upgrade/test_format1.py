"""A log of format 1 opens whole, and means what it meant."""

import dataclasses
import hashlib
import json
import sqlite3
from contextlib import closing

import msgspec
import pytest

from events.model import format1, task
from events.model import types as e
from events.model.errors import BadInput
from events.model.policy import ActiveHours, ConnectionPolicy, Policy
from events.model.times import HOUR
from events.rules import terms
from events.store.log import Log
from events.store.reader import read_log
from heartbeat.operations.dispatch import perform_audit
from heartbeat.workspace.folder import Workspace
from tests.events.audit.helpers import audit
from tests.events.upgrade import released
from tests.rig import DUMPS

both = pytest.mark.parametrize("name", ["stopped", "killed"])


def stamp(log):
    with closing(sqlite3.connect(log)) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


def assert_answers_as_before(folder, answers):
    for operation, params, said in answers["asked"]:
        answer = perform_audit(Workspace(folder), operation, params, answers["now"])
        assert json.loads(json.dumps(answer)) == said, (operation, params)


def test_the_released_files_are_frozen():
    content = b"".join(path.read_bytes() for path in sorted(released.FOLDER.iterdir()))
    assert hashlib.sha256(content).hexdigest()[:16] == "31bdb5336dfe24f0"


def test_every_field_default_and_choice_of_format_1_is_still_read():
    today = json.loads(json.dumps(msgspec.json.schema_components([e.AnyEvent])[1]))
    for name, then in released.schema().items():
        assert set(today[name].get("required", ())) <= set(then.get("required", ())), name
        for field, shape in then["properties"].items():
            if (name, field) == ("ConnectionPolicy", "rfc"):
                continue  # the upgrade makes capabilities of it
            now = today[name]["properties"][field]
            assert set(shape.get("enum", ())) <= set(now.get("enum", ())), (name, field)
            if name not in ("Policy", "ConnectionPolicy", "ActiveHours"):
                assert now.get("default") == shape.get("default"), (name, field)


def test_no_default_of_the_settings_is_left_to_todays_code():
    assert format1.POLICY.keys() | {"maintenance"} == set(Policy.__struct_encode_fields__)
    assert format1.CONNECTION.keys() ^ {"rfc", "capabilities", "labels", "webGui"} == set(
        ConnectionPolicy.__struct_encode_fields__
    )
    assert {"start", "end", *format1.ACTIVE_HOURS} == set(ActiveHours.__struct_encode_fields__)


@pytest.mark.parametrize(
    ("fields", "meant"),
    [
        ({}, {"priority": "medium", "enabled": True, "every": None}),
        ({"every": "1h 30 min"}, {"every": 5400}),
        ({"every": 2, "schedule": "mon"}, {"every": 120}),
        ({"startAt": "2027-03-26T14:00:00Z"}, {"startAt": 1806069600}),
        ({"startAt": "2027-03-26T14:00:00"}, None),
        ({"every": "0s"}, None),
        ({"every": "5 5m"}, None),
        ({"priority": "urgent"}, None),
        ({"cooldownMinutes": -1}, None),
        ({"connectionId": "a", "Connection_ID": "b"}, None),
        ({"notATask": 7}, None),
    ],
)
def test_a_stored_task_is_read_as_that_release_read_it(fields, meant):
    found = format1.task({"id": "a"} | fields)
    assert (found and {key: found[key] for key in meant}) == meant


@both
def test_the_audit_answers_word_for_word_as_it_did_and_writes_nothing(tmp_path, name):
    assert_answers_as_before(tmp_path, released.workspace(name, tmp_path))
    assert stamp(Workspace(tmp_path).log) == 1


def respell(monkeypatch, field, spelling):
    changed = dataclasses.replace(task.FIELDS[field], spelling=spelling)
    monkeypatch.setitem(task.FIELDS, field, changed)


def test_no_constant_or_validator_of_today_changes_what_the_log_means(tmp_path, monkeypatch):
    def refuse(value):
        raise BadInput("No longer allowed.")

    monkeypatch.setattr(terms, "LOOK_BACK", HOUR)
    monkeypatch.setattr(terms, "MEMORY", HOUR)
    respell(monkeypatch, "cooldownMinutes", refuse)
    assert_answers_as_before(tmp_path, released.workspace("stopped", tmp_path))


async def test_a_change_of_terms_or_of_a_validator_holds_from_then_on(rig, monkeypatch):
    rig.sap.add_dumps(2, at=rig.clock.now() - 2 * HOUR)
    await rig.start(DUMPS | {"alertThreshold": 2})
    await rig.beat()
    before = rig.clock.now()
    said = audit(rig, "why", id="dumps", at=before)["summary"]
    monkeypatch.setattr(terms, "LOOK_BACK", HOUR)
    respell(monkeypatch, "alertThreshold", lambda value: 7)
    await rig.restart(down_for=60)
    assert (rig.state.tasks["dumps"].task.alert_threshold, rig.state.terms.look_back) == (7, HOUR)
    assert audit(rig, "why", id="dumps")["reason"] == "nothing-new"
    assert audit(rig, "why", id="dumps", at=before)["summary"] == said
    assert "counted 2, which is not above the threshold of 2" in said


async def test_the_first_write_stamps_the_new_format_and_changes_no_stored_event(tmp_path):
    path = released.every_event(tmp_path)
    with read_log(path) as reader:
        before = list(reader.rows())
    log, state = await Log.open(path)
    assert stamp(path) == 1
    await log.append([e.Alive(state.at)])
    assert stamp(path) == 2
    await log.close()
    with read_log(path) as reader:
        assert list(reader.rows())[:-1] == before


@both
async def test_it_opens_whole_while_its_archives_are_away(tmp_path, name):
    released.workspace(name, tmp_path)
    path = Workspace(tmp_path).log
    with read_log(path) as reader:
        whole = reader.state()[0]
    for archive in path.parent.glob("*.gz"):
        archive.unlink()
    log, state = await Log.open(path)
    await log.close()
    assert state == whole and len(state.tasks) == 14
