"""A pop-up, through the program that each system has for it.

Apprise's pop-ups need native libraries that an isolated install does not have.
"""

import html
import os
import shutil
import subprocess
import sys

from events.model.alert import Alert, Attempt
from events.model.text import one_line, plain
from heartbeat.channels.blocking import BlockingChannel, Sending
from heartbeat.channels.fitting import fitted

TIMEOUT = 20.0
LONGEST_BODY = 1000

# The text reaches both scripts as data, never as a part of the script.
_APPLESCRIPT = """on run argv
display notification (item 3 of argv) with title (item 1 of argv) subtitle (item 2 of argv)
end run"""
_POWERSHELL = (
    "$ErrorActionPreference = 'Stop';"
    "$m = [Windows.UI.Notifications.ToastNotificationManager,"
    " Windows.UI.Notifications, ContentType = WindowsRuntime];"
    "$xml = $m::GetTemplateContent('ToastText02');"
    "$lines = $xml.GetElementsByTagName('text');"
    "$lines.Item(0).InnerText = $env:HEARTBEAT_TITLE;"
    "$lines.Item(1).InnerText = $env:HEARTBEAT_BODY;"
    # Windows shows toasts only for an installed app, so they go under PowerShell's id.
    r"$app = '{1AC14E77-02E7-4E5D-B744-2EB1AE5198B7}\WindowsPowerShell\v1.0\powershell.exe';"
    "$m::CreateToastNotifier($app).Show([Windows.UI.Notifications.ToastNotification]::new($xml))"
)


def _program() -> str | None:
    """The program that shows a pop-up, if somebody could see one."""
    env = os.environ
    name, seen = {
        "win32": ("powershell", env.get("SESSIONNAME")),  # which a Windows service lacks
        "darwin": ("osascript", not env.get("SSH_CONNECTION")),
    }.get(sys.platform, ("notify-send", env.get("DISPLAY") or env.get("WAYLAND_DISPLAY")))
    return shutil.which(name) if seen else None


def has_desktop() -> bool:
    return _program() is not None


class Desktop(BlockingChannel):
    def __init__(self) -> None:
        super().__init__(_pop_up, TIMEOUT)

    async def send(self, alert: Alert, reached: tuple[str, ...] = ()) -> Attempt:
        if not has_desktop():
            return Attempt("skipped", "There is no desktop to show it on.")
        return await super().send(alert)


def _pop_up(sending: Sending) -> Attempt:
    alert = sending.alert
    title = one_line(alert.headline)
    body = fitted(plain(alert.text), lambda text: len(text) <= LONGEST_BODY)
    # notify-send reads backslash escapes in the body, and the desktop then reads tags.
    escaped = html.escape(body, quote=False).replace("\\", "\\\\")
    urgency = "critical" if alert.priority == "high" else "normal"
    arguments = {
        "win32": ["-NoProfile", "-NonInteractive", "-Command", _POWERSHELL],
        "darwin": ["-e", _APPLESCRIPT, "Heartbeat", title, body],
    }.get(sys.platform, ["--app-name=Heartbeat", f"--urgency={urgency}", "--", title, escaped])
    code = subprocess.run(
        [_program() or "", *arguments],
        env={**os.environ, "HEARTBEAT_TITLE": title, "HEARTBEAT_BODY": body},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=TIMEOUT,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    ).returncode
    if code:
        return Attempt("failed", f"The desktop did not show the pop-up (exit code {code}).")
    return Attempt("delivered")
