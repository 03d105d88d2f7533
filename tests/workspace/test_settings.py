import pytest

from events.model.errors import BadInput
from events.model.policy import ActiveHours
from heartbeat.workspace.folder import Workspace
from heartbeat.workspace.settings.load import load_settings
from heartbeat.workspace.settings.write import write_settings
from tests.shared import SHARED, needs_shared

DEV = '[connections.DEV100]\nurl = "https://sap.example.com:44300/"\nusername = "MONITOR"\n'


@pytest.fixture
def load(tmp_path):
    def load(toml="", vscode=None):
        workspace = Workspace(tmp_path)
        workspace.settings.write_bytes(toml.encode())
        if vscode is not None:
            workspace.vscode_settings.parent.mkdir(exist_ok=True)
            workspace.vscode_settings.write_bytes(vscode.encode())
        return load_settings(workspace)

    return load


def test_with_no_settings_it_is_on_at_all_hours_and_on_loopback(load):
    settings = load(vscode="// nothing yet")
    policy = settings.policy
    assert (policy.enabled, policy.every, policy.active_hours, policy.model) == (
        True,
        300,
        None,
        None,
    )
    assert settings.listen == ("127.0.0.1", 9871)


@pytest.mark.parametrize(
    ("every", "seconds"),
    [('"30s"', 30), ('"15 min"', 900), ("2", 120), ('"0.5"', 30), ('"1H"', 3600)],
)
def test_an_interval_is_read_as_people_write_it(load, every, seconds):
    assert load(f"every = {every}").policy.every == seconds


@pytest.mark.parametrize(
    ("hours", "read"),
    [
        ('"8:00 - 18:00"', ActiveHours(480, 1080)),
        ('"10pm to 7am"', ActiveHours(1320, 420)),
        (
            '{start = 08:00:00, end = "24:00", timezone = "Asia/Tokyo", days = "Sat-Mon"}',
            ActiveHours(480, 1440, "Asia/Tokyo", (0, 5, 6)),
        ),
    ],
)
def test_active_hours_are_a_window_or_a_table(load, hours, read):
    assert load(f"activeHours = {hours}").policy.active_hours == read


def test_a_windows_file_with_a_short_client_gives_the_clean_result(load):
    assert load("\ufeff" + (DEV + "client = 1").replace("\n", "\r\n")) == load(
        DEV + 'client = "001"'
    )
    assert load(DEV).connections["dev100"].password.env == "HEARTBEAT_PASSWORD_DEV100"


@needs_shared
def test_an_extension_users_workspace_runs_as_it_is_and_the_toml_stands_above_it(load):
    vscode = (SHARED / "samples/vscode-settings.json").read_text()
    settings = load(vscode=vscode)
    assert (settings.policy.every, settings.policy.max_consecutive_errors) == (900, 10)
    assert settings.model is None and "OPENAI_API_KEY" in settings.notes[0]
    above = load('every = "1m"\n[connections.dev100]\npasswordEnv = "MINE"', vscode)
    system = above.connections["dev100"]
    assert (above.policy.every, system.username, system.password.env) == (60, "MONITOR", "MINE")


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ('# every = 1\nevery = "0s"', 'line 2: every: "0s" is too short'),
        ("every = 5m", "line 1, column 10: Expected newline"),
        ('timezone = "Berlin"', '"Berlin" is not a time zone'),
        ('activeHours = "mon-fri 9-5"', "Do you mean 09:00-17:00, or 09:00-05:00"),
        ('activeHours = "08:00-25:00"', '"25:00" is not a time of day'),
        (
            DEV + 'usrname = "X"',
            "line 4: connections.DEV100.usrname: there is no such setting. Did",
        ),
        (DEV + 'every = "1m"', "It belongs at the top of the file"),
        (DEV + DEV.replace("DEV", "dev"), "names ignore case"),
        ('[connections.a]\nusername = "X"', "line 1: connections.a: it needs either url"),
        ('[channels.ops]\ntype = "webhok"', 'Did you mean "webhook"?'),
        ('[connection.a]\nurl = "x"', 'Did you mean "connections"?'),
        ('every = "1m"\nEvery = "2m"', "Every: every is given twice"),
        (DEV + 'password = "a"\npasswordEnv = "B"', "line 5: connections.DEV100.passwordEnv: pass"),
        (DEV + "password = 1.50", "put it in quotes"),
        (DEV + 'language = "EN."', "is not a language code"),
        (DEV + 'passwordFile = "a\\u0000"', "invisible character"),
        ('activeHours = {days = "mon-wed-fri"}', "List days with commas"),
        ("a = " + "[" * 5000, "nested too deeply"),
        ("#" * 5_000_000, "larger than 4 MB"),
    ],
    ids=lambda value: value[:30],
)
def test_a_wrong_setting_is_named_with_its_file_line_and_cause(load, toml, message):
    with pytest.raises(BadInput, match=r"^heartbeat\.toml") as error:
        load(toml)
    assert message in str(error.value)


@pytest.mark.parametrize(
    "toml",
    [
        '[connections.a]\nurl = "https://me:s3cret@sap"',
        DEV + 'passwordEnv = "s3cret!"',
        DEV + "password = s3cret",
        DEV.replace("44300/", "44300?sap-password=s3cret"),
        '[channels.a]\ntype = "webhook"\nurlFile = "https://hooks.example.com/s3cret"',
        '[channels.a]\ntype = "webhook"\nurl = "hooks.example.com/s3cret"',
    ],
)
def test_an_error_never_quotes_a_secret(load, toml):
    with pytest.raises(BadInput) as error:
        load(toml)
    assert "s3cret" not in str(error.value)


def test_a_written_change_keeps_comments_and_a_bad_one_is_not_written(load, tmp_path):
    load("# mine\n" + DEV)
    workspace = Workspace(tmp_path)
    write_settings(workspace, {"every": "1m", "activeHours": {"start": "8", "end": "18"}})
    with pytest.raises(BadInput):
        write_settings(workspace, {"every": "soon"})
    assert "# mine" in workspace.settings.read_text()
    assert load_settings(workspace).policy.every == 60


def test_keys_and_zones_in_any_letter_case_give_the_clean_result(load):
    clean = 'timezone = "Europe/Berlin"\nactiveHours = {start = 8, end = 18}\n' + DEV
    typed = 'TimeZone = "europe/berlin"\nactive_hours = {Start = 8, End = 18}\n'
    assert load(typed + DEV.replace("conn", "Conn").replace("username", "userName")) == load(clean)
    vscode = """{"abapfs.heartbeat.Every": "1m",
        "abapfs.remote": {"a": {"URL": "http://a", "User_Name": "X"}}}"""
    settings = load(vscode=vscode)
    assert (settings.policy.every, settings.connections["a"].username) == (60, "X")


def test_in_the_editors_settings_only_a_key_of_ours_may_not_come_twice(load):
    assert load(vscode='{"editor.x": 1, "editor.x": 2}').policy.every == 300
    with pytest.raises(BadInput, match=r'line 2: "abapfs\.remote" is given twice'):
        load(vscode='{"abapfs.remote": {},\n"abapfs.remote": {}}')


def test_a_channel_for_a_system_that_is_not_there_is_pointed_out(load):
    channel = '[channels.a]\ntype = "webhook"\nurlEnv = "A"\nconnections = ["dev10", "dev*"]'
    (note,) = load(DEV + channel).notes
    assert note.endswith('"dev10", which is no connection. Did you mean "dev100"?')


def test_a_change_is_written_to_the_key_as_it_was_typed(load, tmp_path):
    load('Every = "2m"')
    write_settings(Workspace(tmp_path), {"every": "1m"})
    assert (tmp_path / "heartbeat.toml").read_text() == 'Every = "1m"'
