"""Which commands there are. Only the one that is asked for is built.

An operation is a command as it stands. One that needs more has a function with `@command`.
"""

import inspect
import re
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypeVar, get_args

import typer
from typer.core import TyperGroup

from heartbeat.faces.cli import views
from heartbeat.faces.cli.app import AsJson, client, options, print_json

if TYPE_CHECKING:
    from heartbeat.operations.declaration import Operation, Parameter

Command = Callable[..., None]
F = TypeVar("F", bound=Command)
Options = Callable[[], dict[str, Any]]  # annotations, by the name of the keyword argument


class _Written(NamedTuple):
    function: Command
    options: Options


_WRITTEN: dict[str, _Written] = {}


def command(options: Options = dict) -> Callable[[F], F]:
    """The function's `**` takes those of `options` that are given."""

    def register(function: F) -> F:
        _WRITTEN[function.__name__] = _Written(function, options)
        return function

    return register


def options_of(operation: str, but: Collection[str] = ()) -> Options:
    """An operation's parameters, under their names in the API."""

    def annotations() -> dict[str, Any]:
        from heartbeat import operations

        parameters = operations.find(operation).parameters.values()
        return {given.name: _annotation(given) for given in parameters if given.name not in but}

    return annotations


def flag_for(name: str) -> str:
    return "--" + re.sub("[A-Z]", r"-\g<0>", name).lower()


def with_choices(help: str, choices: tuple[str, ...]) -> str:
    return f"{help} One of: {', '.join(choices)}." if choices else help


def _annotation(parameter: "Parameter") -> Any:
    about = parameter.about
    help = with_choices(about.help, about.choices)
    if about.flags is None and parameter.is_required:
        return Annotated[str, typer.Argument(metavar=about.metavar, help=help)]
    if about.flags is None and parameter.is_list:
        return Annotated[list[str] | None, typer.Argument(metavar=f"[{about.metavar}]", help=help)]
    if about.flags is None:
        return Annotated[str | None, typer.Argument(metavar=f"[{about.metavar}]", help=help)]
    flags = (about.flags or flag_for(parameter.name)).split()
    if parameter.type is bool:
        return Annotated[bool | None, typer.Option(*flags, help=help)]
    # The operation reads numbers from text, and knows their bounds.
    kind: Any = list[str] if parameter.is_list else str
    return Annotated[kind | None, typer.Option(*flags, metavar=about.metavar or "TEXT", help=help)]


def _with_options(written: _Written) -> Command:
    signature = inspect.signature(written.function)
    own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
    added = []
    for name, annotation in written.options().items():
        is_required = get_args(annotation)[0] is str
        default = inspect.Parameter.empty if is_required else None
        keyword = inspect.Parameter.KEYWORD_ONLY
        added.append(inspect.Parameter(name, keyword, default=default, annotation=annotation))
    optional = {parameter.name for parameter in added}

    def run(**values: Any) -> None:
        given = {k: v for k, v in values.items() if v is not None or k not in optional}
        written.function(**given)

    run.__doc__ = written.function.__doc__
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in own + added}
    run.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
    return run


def _as_it_stands(operation: "Operation") -> _Written:
    def run(as_json: AsJson = False, **params: Any) -> None:
        result = client(as_json).perform(operation, params)
        show = print_json if as_json else views.OF_OPERATION.get(operation.name, print_json)
        show(result)

    run.__doc__ = operation.help
    return _Written(run, options_of(operation.name))


def _find(name: str) -> _Written | None:
    if name in _WRITTEN:
        return _WRITTEN[name]
    from heartbeat import operations

    operation = operations.lookup(name)
    return _as_it_stands(operation) if operation and operation.is_command else None


# In `--help`. A command that is not here comes last.
_BY_JOB = {
    "First steps": "demo init doctor add start ask",
    "On call": "open ack close silence report status",
    "Look things up": "look checks list show alerts",
    "Change what is watched": "edit remove enable disable apply configure",
    "Run the service": "run stop pause resume trigger backup archive",
    "Audit": "why events replay verify export",
    "For assistants and trials": "mcp simulator",
}


class _Commands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        left = self.list_commands(ctx)
        for job, names in (*_BY_JOB.items(), ("More", " ".join(left))):
            rows = []
            for name in (name for name in names.split() if name in left):
                left.remove(name)
                rows.append((f"{name:9}", self.get_command(ctx, name).get_short_help_str(84)))
            if rows:
                with formatter.section(job):
                    formatter.write_dl(rows)

    def list_commands(self, ctx: Any) -> list[str]:
        from heartbeat import operations

        derived = [name for name, found in operations.everything().items() if found.is_command]
        return sorted({*_WRITTEN, *derived})

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        written = _find(cmd_name)
        if written is None:
            # typer suggests one of these.
            self.commands = {name: self.get_command(ctx, name) for name in self.list_commands(ctx)}
            return None
        alone = typer.Typer(add_completion=False, rich_markup_mode=None)
        alone.command(cmd_name)(_with_options(written))
        return typer.main.get_command(alone)


app = typer.Typer(
    cls=_Commands,
    callback=options,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
