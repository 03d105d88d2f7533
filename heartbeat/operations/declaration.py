"""How an operation is declared. The CLI, the API, MCP and a model's form all go by this."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec

from events.model.errors import BadInput, suggest

F = TypeVar("F", bound=Callable[..., Any])

# "reads" and "changes" need the live state; "changes" also covers all that contacts SAP or a model.
# "audit" reads the log alone, and needs no service.
Kind = Literal["reads", "changes", "audit"]


@dataclass(frozen=True)
class About:
    """What the faces need to know of a parameter, beyond its name, type and default."""

    help: str
    flags: str | None = ""  # on the command line; "" is its name, and None is by its place
    metavar: str = ""
    choices: tuple[str, ...] = ()
    # Over MCP it is whichever of these is given. None is its own name.
    arguments: tuple[str, ...] | None = None
    said: str | None = ""  # in a model's form; "" is its name, and None is not at all
    holds_fields: bool = False  # of a task, which the faces offer one by one


@dataclass(frozen=True)
class Parameter:
    name: str  # in the API
    annotation: Any
    default: Any
    about: About

    @property
    def is_required(self) -> bool:
        return self.default is inspect.Parameter.empty

    @property
    def type(self) -> Any:
        """The first of the types that it takes, with any bounds."""
        taken = get_args(self.annotation)[0]
        if get_origin(taken) in (Union, UnionType):
            return next(one for one in get_args(taken) if one is not NoneType)
        return taken

    @property
    def is_list(self) -> bool:
        return get_origin(self.type) is tuple

    @property
    def arguments(self) -> tuple[str, ...]:
        return (self.name,) if self.about.arguments is None else self.about.arguments


@dataclass(frozen=True)
class Operation:
    name: str
    function: Callable[..., Any]
    kind: Kind
    actions: tuple[str, ...]
    is_command: bool

    @property
    def module(self) -> str:
        return self.function.__module__.removeprefix("heartbeat.operations.")

    @property
    def help(self) -> str:
        return inspect.getdoc(self.function) or ""

    @property
    def result(self) -> Any:
        return self.function.__annotations__["return"]

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """The function's keyword-only ones, by their names there."""
        found = {}
        for name, given in inspect.signature(self.function).parameters.items():
            if given.kind is given.KEYWORD_ONLY:
                about = given.annotation.__metadata__[-1]
                found[name] = Parameter(_camel(name), given.annotation, given.default, about)
        return found

    @cached_property
    def _struct(self) -> type[msgspec.Struct]:
        fields: list[Any] = []
        for name, parameter in self.parameters.items():
            default = () if parameter.is_required else (parameter.default,)
            fields.append((name, parameter.annotation, *default))
        return msgspec.defstruct(self.function.__name__, fields, kw_only=True, rename="camel")

    def bind(self, sent: Any) -> dict[str, Any]:
        """From JSON parameters to the function's keyword arguments."""
        known = self._struct.__struct_encode_fields__
        for key in sent if isinstance(sent, dict) else ():
            if key not in known:
                raise BadInput(f'{self.name} has no parameter "{key}".{suggest(key, known)}')
        try:
            return msgspec.structs.asdict(msgspec.convert(sent, self._struct, strict=False))
        except msgspec.ValidationError as error:
            fault, _, place = str(error).partition(" - at `$.")
            raise BadInput(f"{place.rstrip('`') or self.name}: {fault}.") from None


DECLARED: dict[str, Operation] = {}


def operation(
    kind: Kind, *, actions: tuple[str, ...] | None = None, command: bool = True
) -> Callable[[F], F]:
    """Its docstring is its help. `actions` are its names over MCP, unless that is its own name."""

    def declare(function: F) -> F:
        word = function.__name__.rstrip("_")
        name = word.replace("_", "-")
        named = (word,) if actions is None else actions
        DECLARED[name] = Operation(name, function, kind, named, command)
        return function

    return declare


def _camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.title() for word in rest)


# Parameters that several operations have

TaskId = Annotated[str, About("The task's id.", flags=None, metavar="TASK")]
OnlySystem = Annotated[
    str | None,
    About(
        "Only this system.",
        flags="--on --system --connection",
        metavar="SYSTEM",
        arguments=("connectionId",),
        said="systems",
    ),
]
