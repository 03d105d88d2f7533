import json
import re

import pytest

from events.model import types as e
from tests.fakes.model import error, say
from tests.rig import DUMPS, query
from tests.shared import SHARED, needs_shared

NOW = ("--dry-run", "--now", "2027-03-26T14:00:00Z")
GERMAN = "Erinnere mich morgen um 8 Uhr an die Transportfreigabe"


@pytest.fixture
async def landscape(rig):
    for id in ("qa100", "prd100"):
        await rig.add_system(id)


@pytest.fixture
def ask(heartbeat):
    async def ask(text, *options):
        ran = await heartbeat("ask", text, "--json", *options)
        assert ran.code == (2 if ran.json["action"] == "clarify" else 0), ran
        return ran.json

    return ask


async def test_the_manuals_sentences_work_from_first_to_last(ask, heartbeat, rig):
    await rig.add_system("qa100")
    rig.sap.add_dumps(5)
    rig.sap.set_transport("DEVK900001", "D")
    for sentence in (
        "Alert me when new ST22 dumps appear in DEV",
        "Watch transport DEVK900001 until it's released",
        "Monitor for new ST22 dumps in QA100",
        "Monitor DEV for stuck jobs",
        "Remind me tomorrow at 10am to review the batch job",
        "Remind me in 2 hours to check the batch job",
    ):
        assert (await ask(sentence))["task"]["id"] == rig.file()["tasks"][-1]["id"]
    listed = (await ask("Show me the heartbeat watchlist"))["result"]
    assert [task["checkType"] for task in listed] == [
        *("dumps", "transport-released", "dumps", "jobs-long-running", "reminder", "reminder")
    ]
    assert (await ask("Trigger a heartbeat check now"))["result"]["checked"] == 4
    assert rig.titles() == ["5 new dumps found"]
    assert (await ask("Remove the transport monitoring task"))["task"]["id"] == listed[1]["id"]
    assert (await ask("What's the heartbeat status?"))["result"]["tasks"] == 5
    assert {event.origin.via for event in rig.events(e.TaskAdded)} == {"ask"}


async def test_set_up_also_starts_the_service(ask, heartbeat, rig):
    try:
        asked = await ask("Set up heartbeat with model GPT-4o mini, every 7 minutes, and start it")
        status = asked["result"]
        assert (status["every"], status["model"]["name"]) == ("7m", "GPT-4o mini")
        assert (await ask("Start the heartbeat service"))["result"]["wasRunning"]
    finally:
        stopped = await heartbeat("ask", "Stop the heartbeat service")
    assert stopped.out == "Understood: stop the service\nStopped.\n"


async def test_it_echoes_times_in_the_systems_zone_and_in_utc(heartbeat, rig):
    ran = await heartbeat("ask", "Remind me on Monday at 10am to review the batch job", *NOW)
    assert ran.out.splitlines() == [
        'Understood: add task "Review the batch job" [reminder]',
        "  At 2027-03-29 10:00 UTC+2 (2027-03-29T08:00:00Z)",
        "Nothing was changed.",
    ]
    assert not rig.workspace.watchlist.exists() and not rig.events(e.TaskAdded)


async def test_a_task_for_a_stopped_service_comes_with_a_warning(heartbeat):
    ran = await heartbeat("ask", "monitor", "DEV", "for", "dumps")
    assert "[new dumps on DEV100]" in ran.out and "heartbeat start" in ran.err


async def test_it_works_through_a_running_service(ask, running):
    task = (await ask("Monitor DEV for dumps"))["task"]
    changed = await ask("Set the cooldown on the dump task to 45 minutes")
    assert changed["task"]["cooldownMinutes"] == 45
    assert running.context.ledger.state.tasks[task["id"]].task.cooldown_minutes == 45
    await ask("pause the heartbeat")
    assert running.context.ledger.state.paused.via == "ask"


@pytest.mark.parametrize(
    ("sentence", "question"),
    [
        ("alert me if new dumps appear", "Which system"),
        ("Remove the dump task", "Which task do you mean: dumps"),
        ("remind me later about the transport", "When"),
        ("remind me on 28 March 2032 at 02:30 to check the clocks", "is skipped"),
        ("Monitor DEV for dumps and failed jobs", "but not together"),
        (GERMAN, "did not understand"),
    ],
)
async def test_a_question_changes_nothing(ask, rig, landscape, sentence, question):
    rig.write([DUMPS, DUMPS | {"id": "more", "connectionId": "qa100"}])
    assert question in (await ask(sentence))["question"]
    assert len(rig.events(e.TaskChange)) == 2


async def test_a_system_narrows_lists_checks_history_and_silences(ask, heartbeat, rig, landscape):
    on_qa = {"connectionId": "qa100"}
    rig.write([DUMPS, DUMPS | on_qa | {"id": "a"}, DUMPS | on_qa | {"id": "b"}])
    for system in rig.systems.values():
        system.add_dumps(1)
    assert [t["id"] for t in (await ask("which tasks are running on QA?"))["result"]] == ["a", "b"]
    checked = (await ask("check QA right now"))["result"]
    assert (checked["checked"], len(checked["alerts"]), rig.sap.requests) == (2, 2, 0)
    assert len((await ask("show me the alerts on QA"))["result"]) == 2
    assert (await heartbeat("ask", "show me the alerts on DEV")).out.endswith("No alerts.\n")
    silence = (await ask("silence DEV for 2 hours because of the upgrade"))["result"]
    assert (silence["connections"], silence["reason"]) == (["dev100"], "the upgrade")
    await ask("check DEV now")
    assert (await ask("why did the dump task on DEV not alert?"))["result"]["reason"] == "silenced"
    assert "silenced" in (await heartbeat("ask", "why did the dump task on DEV not alert?")).out


async def test_a_failed_check_is_exit_1_and_bad_input_exit_2(heartbeat, rig):
    rig.write([DUMPS])
    rig.sap.outage = "down"
    assert (await heartbeat("ask", "run all checks now")).code == 1
    for args in ([" "], ["x" * 3000], ["status", "--now", "2027-03-26T14:00Z"]):
        assert (await heartbeat("ask", *args)).code == 2
    rig.configure(connection='allowTables = ["E070"]')
    ran = await heartbeat("ask", "Monitor DEV for stuck jobs")
    assert ran.code == 2 and "allowTables" in ran.err


@needs_shared
async def test_the_sample_phrases_get_the_right_action_or_a_question(ask, rig, landscape):
    rig.write([query("SELECT trkorr FROM e070 WHERE trkorr = 'DEVK900001'", category="transport")])
    spec = (SHARED / "spec.txt").read_text(encoding="utf-8")
    actions = {"reminder": "add_task", "monitor": "add_task", "ambiguous": "clarify"}
    actions |= {"list": "list_tasks", "remove": "remove_task"}
    for line in (SHARED / "samples/phrases.jsonl").read_text(encoding="utf-8").splitlines():
        label = json.loads(line)
        asked = await ask(label["text"], *NOW)
        if asked["action"] == "clarify" and label["text"] not in spec:
            continue
        assert asked["action"] == actions.get(label["intent"], label["intent"]), label
        for key in label.keys() & {"startAt", "category", "connectionId", "alertThreshold"}:
            if asked["action"] == "add_task":
                assert str(asked["task"][key]).lower() == str(label[key]).lower(), label


async def test_the_model_is_not_asked_what_the_grammar_knows(ask, model):
    assert (await ask("Monitor DEV for dumps"))["by"] == "grammar"
    assert (await ask("remind me later about the transport"))["action"] == "clarify"
    assert model.requests == []


async def test_the_model_gives_words_and_code_works_out_the_time(ask, model, heartbeat, rig):
    rig.write([DUMPS])
    rig.sap.add_dumps(1, program="ZSECRET")
    await heartbeat("trigger")
    reminder = {"check": "reminder", "description": "Freigabe", "startAt": "tomorrow at 8:00"}
    model.script.append(say({"action": "add_task", "filters": [], "every": None, **reminder}))
    asked = await ask(GERMAN, *NOW)
    assert (asked["by"], asked["task"]["startAt"]) == ("model", "2027-03-27T07:00:00Z")
    assert json.loads(model.requests[0]["messages"][-1]["content"]) == {
        "request": GERMAN,
        "systems": ["dev100"],
        "tasks": [["dumps", "dev100", "New dumps"]],
    }
    assert not re.search("ZSECRET|demo|127.0.0.1", json.dumps(model.requests))
    assert [event.exchange.purpose for event in rig.events(e.ModelAsked)] == ["ask"]


async def test_the_model_can_ask_for_typed_checks_free_tasks_and_changes(ask, model, rig):
    filters = [{"name": "transport", "value": "DEVK9A00B2"}]
    model.script += [
        say({"action": "add_task", "check": "transport-released", "filters": filters}),
        say({"action": "add_task", "description": "Its own summary", "priority": "high"}),
    ]
    watch = (await ask("Gib mir Bescheid, sobald DEVK9A00B2 freigegeben ist"))["task"]
    assert (watch["checkLabel"], watch["removeWhenDone"]) == ("release of DEVK9A00B2", True)
    free = (await ask(words := "Tell me when a purchase order looks odd"))["task"]
    assert (free["checkType"], free["description"], free["priority"]) == ("agent", words, "high")
    model.script += [
        say({"action": "update_task", "taskId": free["id"], "alertThreshold": 0, "every": "1h"}),
        say({"action": "silence", "systems": ["dev100"], "until": "2 hours", "reason": "Patch"}),
    ]
    assert (await ask("Spool bitte nur stündlich"))["task"]["every"] == "1h"
    assert (await ask("DEV zwei Stunden stumm"))["result"]["connections"] == ["dev100"]


@pytest.mark.parametrize(
    "reply",
    [
        error(503),
        say("Sure! I have set that up."),
        say({"action": "format_disk"}),
        say({"action": "clarify", "question": "Wann?"}),
        say({"action": "stop", "until": "tomorrow"}),
        say({"action": "remove_task"}),
        say({"action": "remove_task", "taskId": "made-up"}),
        say({"action": "configure", "modelUrl": "http://127.0.0.1:1"}),
        say({"action": "configure", "model": "unmentioned"}),
        say({"action": "add_task", "check": "nonsense"}),
        say({"action": "add_task", "check": "dumps", "systems": ["xyz100"]}),
        say({"action": "add_task", "check": "dumps", "every": "often"}),
        say({"action": "add_task", "check": "dumps", "filters": [{"name": "user", "value": "X"}]}),
        say({"action": "add_task", "check": "reminder"}),
        say({"action": "add_task", "check": "reminder", "startAt": "2099-03-27T08:00:00Z"}),
        say({"action": "add_task", "check": "reminder", "startAt": "on the next working day"}),
    ],
)
async def test_an_answer_that_does_not_hold_up_becomes_a_question(ask, model, rig, reply):
    rig.write([DUMPS])
    model.always = reply
    before = rig.workspace.settings.read_text()
    assert (await ask(GERMAN))["action"] == "clarify"
    assert (len(rig.events(e.TaskChange)), rig.workspace.settings.read_text()) == (1, before)
