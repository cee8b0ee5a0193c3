"""A variant's nodes, roles and adapter, as more keys of its `args` and `env`.

There they are stored, compared and isolated like any flag: `layout.nodes`, or `decode.page-size`.
"""

from collections.abc import Mapping
from typing import Any, TypeVar, get_args

from graphgate.suite.schema import Role
from graphgate.suite.values import ArgValue

NODES, ROLES, ADAPTER = "layout.nodes", "layout.roles", "lora.adapter"
FRONT_ROLES = ("language", "prefill")  # the one of these that it has reads the prompt
_ALL_ROLES = get_args(Role)
T = TypeVar("T")


def flattened(written: dict[str, Any]) -> tuple[dict[str, ArgValue], dict[str, str]]:
    """The further args and variables that a variant's `nodes`, `roles` and `adapter` come to."""
    roles = written.get("roles") or {}
    args: dict[str, ArgValue] = {ROLES: sorted(roles) or None, ADAPTER: written.get("adapter")}
    args[NODES] = str(written["nodes"]) if (written.get("nodes") or 1) > 1 else None
    env: dict[str, str] = {}
    for role, own in roles.items():
        own = own or {}
        args[f"{role}.{NODES}"] = own.get("nodes") and str(own["nodes"])
        for flag, value in own.get("args", {}).items():
            args[f"{role}.{flag}"] = False if value is None else value
        env |= {f"{role}.{name}": value or "" for name, value in own.get("env", {}).items()}
    return {key: value for key, value in args.items() if value is not None}, env


def as_written(args: Mapping[str, Any], env: Mapping[str, Any]) -> dict[str, Any]:
    """The other way round, for a variant to paste into a suite."""
    written = _sections(args, env)
    if ROLES in args or any(map(_role_of, [*args, *env])):
        named = [*(args.get(ROLES) or ()), *filter(None, map(_role_of, [*args, *env]))]
        roles = {role: _sections(_only(args, role), _only(env, role)) for role in named}
        written["roles"] = roles or None
    return written


def _sections(args: Mapping[str, Any], env: Mapping[str, Any]) -> dict[str, Any]:
    sections = {"args": plain(args), "env": plain(env)}
    written: dict[str, Any] = {name: section for name, section in sections.items() if section}
    for name, key in (("nodes", NODES), ("adapter", ADAPTER)):
        if key in args:
            written[name] = args[key]
    return written


def roles(args: Mapping[str, ArgValue]) -> list[str]:
    listed = args.get(ROLES)
    return listed if isinstance(listed, list) else []


def servers(args: Mapping[str, ArgValue]) -> list[str | None]:
    """Its roles, the one that reads the prompt first; or None for a server that has none."""
    return [*sorted(roles(args), key=lambda role: role not in FRONT_ROLES)] or [None]


def nodes(args: Mapping[str, ArgValue], role: str | None) -> int:
    """An encoder is small, so it has one node unless it says otherwise."""
    shared = None if role == "encoder" else args.get(NODES)
    return int(str(args.get(f"{role}.{NODES}") or shared or 1))


def plain(settings: Mapping[str, T], role: str | None = None) -> dict[str, T]:
    """The flags or the variables that a server in this role is given."""
    shared = {key: value for key, value in settings.items() if not _role_of(key)}
    given = shared | _only(settings, role)
    return {key: value for key, value in given.items() if key not in (NODES, ROLES, ADAPTER)}


def without_role(key: str) -> str:
    return key.partition(".")[2] if _role_of(key) else key


def _only(settings: Mapping[str, T], role: str | None) -> dict[str, T]:
    return {without_role(k): value for k, value in settings.items() if role and _role_of(k) == role}


def _role_of(key: str) -> str | None:
    role, dot, _ = key.partition(".")
    return role if dot and role in _ALL_ROLES else None
