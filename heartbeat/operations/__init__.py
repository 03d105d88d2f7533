"""Each thing that a user can do, written once. CLI, HTTP, MCP and plain language are faces on it.

This module only names the operations, so that a command can reach a running service without
loading them.
"""

from typing import Literal

# "reads" and "changes" need the live state; "changes" also covers all that contacts SAP or a model.
# "audit" reads the log alone, and needs no service.
Kind = Literal["reads", "changes", "audit"]

# The operation `name` is the function of that name, with _ for -, in the module given.
OPERATIONS: dict[str, tuple[str, Kind]] = {
    "list": ("tasks", "reads"),
    "show": ("tasks", "reads"),
    "add": ("tasks", "changes"),
    "add-preset": ("tasks", "changes"),
    "preview": ("tasks", "changes"),
    "edit": ("tasks", "changes"),
    "remove": ("tasks", "changes"),
    "enable": ("tasks", "changes"),
    "disable": ("tasks", "changes"),
    "apply": ("declared", "changes"),
    "status": ("control", "reads"),
    "pause": ("control", "changes"),
    "resume": ("control", "changes"),
    "trigger": ("control", "changes"),
    "silence": ("control", "changes"),
    "end-silence": ("control", "changes"),
    "configure": ("control", "changes"),
    "stop": ("control", "changes"),
    "understand": ("ask", "changes"),
    "dumps": ("sap", "changes"),
    "query": ("sap", "changes"),
    "system-info": ("sap", "changes"),
    "doctor": ("doctor.examine", "changes"),
    "alerts": ("audit", "audit"),
    "events": ("audit", "audit"),
    "replay": ("audit", "audit"),
    "timeline": ("audit", "audit"),
    "what-if": ("audit", "audit"),
    "why": ("audit", "audit"),
    "verify": ("audit", "audit"),
}
