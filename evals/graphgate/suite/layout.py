"""Holds a variant's nodes, roles and adapter as more keys of its `args` and `env`.

There they are stored, compared and isolated like any flag: `layout.nodes`, or `decode.page-size`.
"""

from collections.abc import Mapping
from typing import Any, TypeVar, get_args

from graphgate.suite.schema import Role
from graphgate.suite.values import ArgValue

NODES = "layout.nodes"
ROLES = "layout.roles"
ADAPTER = "lora.adapter"
FRONT_ROLES = ("language", "prefill")  # whichever of these a variant has reads the prompt
_ALL_ROLES = get_args(Role)
T = TypeVar("T")


def flattened(written: dict[str, Any]) -> tuple[dict[str, ArgValue], dict[str, str]]:
    """Turn a variant's `nodes`, `roles` and `adapter` into further args and variables."""
    roles = written.get("roles") or {}
    args: dict[str, ArgValue] = {ROLES: sorted(roles) or None, ADAPTER: written.get("adapter")}
    if (written.get("nodes") or 1) > 1:
        args[NODES] = str(written["nodes"])
    env: dict[str, str] = {}
    for role in roles:
        section = roles[role] or {}
        args[f"{role}.{NODES}"] = section.get("nodes") and str(section["nodes"])
        # A role's `null` becomes False or "", so that it still hides the variant's value.
        for flag, value in section.get("args", {}).items():
            args[f"{role}.{flag}"] = False if value is None else value
        for name, value in section.get("env", {}).items():
            env[f"{role}.{name}"] = value or ""
    set_args: dict[str, ArgValue] = {key: value for key, value in args.items() if value is not None}
    return set_args, env


def as_written(args: Mapping[str, Any], env: Mapping[str, Any]) -> dict[str, Any]:
    """Turn flattened args and variables back into a variant that can be pasted into a suite."""
    written = _sections(args, env)
    roles_in_keys = []
    for key in [*args, *env]:
        role = _role_of(key)
        if role:
            roles_in_keys.append(role)
    if ROLES in args or roles_in_keys:
        listed_roles = args.get(ROLES) or ()
        sections = {}
        for role in [*listed_roles, *roles_in_keys]:
            sections[role] = _sections(_only(args, role), _only(env, role))
        written["roles"] = sections or None
    return written


def _sections(args: Mapping[str, Any], env: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of `args`, `env`, `nodes` and `adapter` that one variant or role sets."""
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
    """Return a variant's roles, first the one that reads the prompt, or [None] if it has none."""
    front_first = sorted(roles(args), key=lambda role: role not in FRONT_ROLES)
    if not front_first:
        return [None]
    return list(front_first)


def nodes(args: Mapping[str, ArgValue], role: str | None) -> int:
    """Count the nodes of the server in this role.

    An encoder is small, so it has one node unless it says otherwise.
    """
    count = args.get(f"{role}.{NODES}")
    if not count and role != "encoder":
        count = args.get(NODES)
    return int(str(count or 1))


def plain(settings: Mapping[str, T], role: str | None = None) -> dict[str, T]:
    """Return the flags or the variables that a server in this role is given."""
    shared = {key: value for key, value in settings.items() if not _role_of(key)}
    given = shared | _only(settings, role)
    return {key: value for key, value in given.items() if key not in (NODES, ROLES, ADAPTER)}


def without_role(key: str) -> str:
    """Return `page-size` for `decode.page-size`, and a key that has no role as it is."""
    if _role_of(key):
        return key.partition(".")[2]
    return key


def _only(settings: Mapping[str, T], role: str | None) -> dict[str, T]:
    """Return the settings that are for this role alone, with the role taken off their keys."""
    selected = {}
    for key, value in settings.items():
        if role and _role_of(key) == role:
            selected[without_role(key)] = value
    return selected


def _role_of(key: str) -> str | None:
    """Return the role that a key starts with, as `decode.page-size` does, or None."""
    role, dot, _ = key.partition(".")
    if dot and role in _ALL_ROLES:
        return role
    return None
