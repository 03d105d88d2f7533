import json
import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from events.model.errors import Question
from events.model.fields import ZoneNeeded
from events.model.task import read_task
from events.model.times import iso
from heartbeat.language.sentences import MAX_LENGTH, understand
from tests.shared import SHARED, needs_shared

NOW = datetime.fromisoformat("2027-03-26T14:00Z").timestamp()
SYSTEMS = ("dev100", "qa100", "prd100")


def labelled(name):
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    return [line.split(" => ") for line in lines if line and not line.startswith("#")]


PHRASES = labelled("phrases.txt")


def ask(text, systems=SYSTEMS, zone=lambda system: "Europe/Berlin"):
    return understand(text, NOW, systems, zone)


def gist(text):
    """All that a request holds, in one line."""
    try:
        request = ask(text)
    except Question:
        return "?"
    if not request:
        return "-"
    task, head = dict(request.task or {}), [request.action, *request.systems]
    if request.action == "add_task":
        read_task({"id": "valid", **task})
        description, system = task.pop("description"), task.pop("connectionId", None)
        if task.pop("category") == "reminder" and task.pop("reminderOnly"):
            (timing,) = task.keys() & {"startAt", "schedule", "every"}
            head = ["remind", task.pop(timing), description, system]
        else:
            task = task.pop("check") | task
            others = [twin["connectionId"] for twin in request.twins]
            head = ["watch", system, *others, task.pop("type")]
    params = dict(request.params or {})
    if request.action == "look":
        task = params.pop("check").copy()
        head.append(task.pop("type"))
    fields = {**msgspec.to_builtins(request.select or {}), **task, **(request.settings or {})}
    fields |= {key: iso(at) for key in ("since", "until", "at") if (at := getattr(request, key))}
    fields |= params
    fields |= {"reason": request.reason} if request.reason else {}
    pairs = [f"{k}={','.join(v) if isinstance(v, list | tuple) else v}" for k, v in fields.items()]
    return re.sub(r"2027-(\S+):00Z", r"\1", " ".join([*filter(None, head), *pairs]))


@pytest.mark.parametrize(("sentence", "meaning"), PHRASES)
def test_a_sentence_is_understood_whole_or_not_acted_on(sentence, meaning):
    assert gist(sentence) == meaning


def test_what_people_on_call_type_keeps_its_meaning():
    meanings = dict(labelled("on_call.txt"))
    assert {sentence: gist(sentence) for sentence in meanings} == meanings


@needs_shared
def test_each_sample_from_on_call_is_understood():
    lines = (SHARED / "samples/phrases-on-call.txt").read_text(encoding="utf-8").splitlines()[1:]
    for sentence, meaning in (line.split(" | ") for line in lines):
        action = gist(sentence.strip()).split()[0].removesuffix("_task")
        assert action[:3] in meaning.replace("edit", "update"), sentence


@needs_shared
def test_every_request_in_the_spec_is_understood():
    spec = (SHARED / "spec.txt").read_text(encoding="utf-8")
    sentences = re.findall(r'(?:^|`|Copilot: )"([A-Z][^"]+)"`?$', spec, re.M)
    assert len(sentences) == 17
    for sentence in sentences:
        assert ask(sentence, ["qa100" if "QA100" in sentence else "dev100"]), sentence


@needs_shared
def test_each_english_sample_is_right_and_no_other_is_acted_on():
    actions = {"reminder": "add_task", "monitor": "add_task"}
    actions |= {"list": "list_tasks", "remove": "remove_task"}
    for line in (SHARED / "samples/phrases.jsonl").read_text(encoding="utf-8").splitlines():
        sample = json.loads(line)
        text, intent = sample["text"], sample["intent"]
        if re.search(r"Erinnere|erinnern|Bescheid|wird|jetzt", text):
            assert gist(text) == "-"
        elif intent == "ambiguous":
            assert gist(text) == "?"
        else:
            request = ask(text)
            assert request.action == actions.get(intent, intent)
            fields = request.task or msgspec.to_builtins(request.select or {})
            for key in sample.keys() - {"text", "intent", "note", "transport"}:
                assert str(fields[key]).upper() == str(sample[key]).upper(), text
            assert sample.get("transport", "") in json.dumps(fields)


def test_a_reminder_takes_the_zone_of_the_system_that_it_names():
    zones = {"prd100": "Asia/Tokyo", None: "UTC"}
    times = [
        ask(f"remind me tomorrow at 10am to {text}", zone=zones.get).task["startAt"]
        for text in ("restart PRD", "call the dev team")
    ]
    assert times == ["2027-03-27T01:00:00Z", "2027-03-27T10:00:00Z"]


def test_the_zone_is_asked_for_only_when_the_words_need_it():
    def unknown(system):
        raise ZoneNeeded("Which zone?")

    assert ask("remind me in 2 hours to go", zone=unknown)
    assert ask("silence PRD for 2 hours", zone=unknown)
    with pytest.raises(ZoneNeeded):
        ask("remind me tomorrow at 10am to go", zone=unknown)


def test_a_sentence_past_the_limit_is_not_read():
    sentence = "remind me in 2 hours to ".ljust(MAX_LENGTH, "x")
    assert ask(sentence)
    assert ask(sentence + "x") is None


WORDS = sorted({word for sentence, _ in PHRASES for word in sentence.split()})


@st.composite
def garbled(draw):
    words = draw(st.sampled_from(PHRASES))[0].split()
    place = draw(st.integers(0, len(words)))
    words[place : place + draw(st.integers(0, 1))] = draw(
        st.lists(st.sampled_from(WORDS) | st.text(max_size=4), max_size=2)
    )
    return " ".join(words)


@settings(derandomize=True, max_examples=400, deadline=None)
@given(garbled() | st.text(max_size=MAX_LENGTH))
def test_any_text_gives_a_valid_request_a_question_or_nothing(text):
    with suppress(Question):
        request = ask(text)
        if request and request.task:
            assert read_task({"id": "valid", **request.task})


@pytest.mark.parametrize("no", ["Don't", "Never", "Please do not"])
def test_a_negated_request_is_never_acted_on(no):
    acted_on = [sentence for sentence, _ in PHRASES if gist(f"{no} {sentence}") not in "?-"]
    assert acted_on == []
