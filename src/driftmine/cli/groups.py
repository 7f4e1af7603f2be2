"""Options that several commands share, declared once.

A group is a dataclass whose fields are Typer parameters. A command takes a whole group as one
argument, so a new field reaches every command that takes its group.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from inspect import Parameter, isclass, signature
from typing import Any


@dataclass(kw_only=True)
class Group:
    """Options that are named as the library names them. Unset, each is `None` or `False`."""

    def options(self) -> dict[str, Any]:
        """Those that were given, as the library takes them."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: v for name, v in values.items() if v is not None and v is not False}


def given(*groups: Group) -> dict[str, Any]:
    """The given options of several groups together."""
    return {name: value for group in groups for name, value in group.options().items()}


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer needs it: with the fields of each group in place of the group."""
    own = signature(command).parameters
    groups = {name: p.annotation for name, p in own.items() if _is_group(p.annotation)}
    members = {name: signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def flat(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{member: values.pop(member) for member in members[name]})
        command(**values)

    parameters = [
        parameter.replace(kind=Parameter.KEYWORD_ONLY)
        for name in own
        for parameter in (members[name].values() if name in groups else [own[name]])
    ]
    flat.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    vars(flat)["__signature__"] = signature(command).replace(parameters=parameters)
    return flat


def _is_group(annotation: object) -> bool:
    return isclass(annotation) and issubclass(annotation, Group)
