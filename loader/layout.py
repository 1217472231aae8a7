"""Decides what a table holds, and which column has which role."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from colike.loader.names import ASPECT, ITEM, USER, feature_name, file_holds, plain, roles_of, snake
from colike.loader.table import Table

ABOUT_ITEM = ("title", "subcategory", "category", "department", "maker", "maker_name")
RULES = ("group", "hidden", "private", "capacity", "expires")
ACTS = ("rating", "liked", "kind", "quantity", "value", "order")

# The roles that each kind of table can use. The required ones come first.
USES = {
    "events": (
        "user",
        "item",
        "id",
        "time",
        "text",
        "recommendation_id",
        *ACTS,
        *ABOUT_ITEM,
        "tags",
        "private",
        "hidden",
    ),
    "items": ("item", *ABOUT_ITEM, "tags", *RULES),
    "users": ("user", "name"),
    "tags": ("item", "tags"),
    "groups": ("group", "title", "private"),
    "memberships": ("user", "role", "item", "group"),
}
KEY = {"items": "item", "tags": "item", "users": "user", "groups": "group", "memberships": "user"}


@dataclass(frozen=True)
class Layout:
    holds: str
    roles: dict[str, str]  # columns, by role
    aspects: dict[str, str]  # columns, by aspect
    features: dict[str, dict[str, str]]  # for "item" and "user": columns, by feature


def given_columns(table: Table, columns: Mapping[str, str]) -> dict[str, str | None]:
    """Those of the user's choices that apply to this table. An empty name turns a role off."""
    known = {plain(name): column for column, name in table.names.items()}
    return {
        role: known.get(plain(name)) for role, name in columns.items() if not name or plain(name) in known
    }


def lay_out(table: Table, holds: str | None, given: Mapping[str, str | None]) -> Layout:
    if table.header is None:
        holds = holds or ("events" if {"user", "item"} <= given.keys() else _holds_by_content(table))
        found = _by_position(table, holds, given)
    else:
        found = _by_name(table, given)
        holds = holds or _holds_by_roles(table, found, given)
    if holds in ("items", "users", "groups"):
        # Here `id` is the record's own, whatever else it refers to, and `name` is what it is called.
        if (
            "id" in found
            and KEY[holds] not in given
            and (KEY[holds] not in found or _repeats(table, found[KEY[holds]][0]))
        ):
            found[KEY[holds]] = found["id"]
        if holds != "users" and "name" in found and "title" not in given and _rank(table, found, "title") > 1:
            found["title"] = found["name"]
    if holds == "events" and "text" in found and "title" not in given and _rank(table, found, "title") > 0:
        found.pop("title", None)  # the review's own title

    roles: dict[str, str] = {}
    for role in USES[holds]:
        free = [column for column in found.get(role, []) if column not in roles.values()]
        if len(free) > 1:
            choices = " or ".join(_flag(role, table.names[column]) for column in free)
            raise table.error(f"more than one column could be the {role}. Choose with {choices}.")
        if free:
            roles[role] = free[0]
        elif role in (("user", "item") if holds == "events" else (KEY[holds],)):
            raise table.error(
                f"no column is the {role}. {_listing(table)} Name it with --column {role}=NAME."
            )

    # A column without a name is a data frame's index, or the trace of a trailing separator.
    named = {
        c: name
        for (c, name), head in zip(table.names.items(), table.header or table.names, strict=True)
        if head
    }
    rest = {
        c: snake(name)
        for c, name in named.items()
        if c not in roles.values() and not plain(name).startswith("unnamed")
    }
    rest = {
        c: name
        for c, name in rest.items()
        if name and f"{plain(name)}name" not in {plain(table.names[r]) for r in roles.values()}
    }
    if holds != "events":
        features = {feature_name(name): column for column, name in rest.items()}
        return Layout(holds, roles, {}, {KEY[holds]: features} if holds in ("items", "users") else {})
    aspects = {m[1] or m[2]: column for column, name in rest.items() if (m := re.fullmatch(ASPECT, name))}
    owned = {
        owner: {feature_name(name): column for column, name in rest.items() if re.match(f"{prefix}_", name)}
        for owner, prefix in (("item", ITEM), ("user", USER))
    }
    return Layout(holds, roles, dict(sorted(aspects.items())), owned)


def _by_name(table: Table, given: Mapping[str, str | None]) -> dict[str, list[str]]:
    """For each role, the columns that suit it best."""
    ranked: dict[str, dict[int, list[str]]] = {}
    for column, name in table.names.items():
        for role, rank in roles_of(name).items():
            if role not in given and column not in given.values():
                ranked.setdefault(role, {}).setdefault(rank, []).append(column)
    best = {role: ranks[min(ranks)] for role, ranks in ranked.items()}
    return best | {role: [column] for role, column in given.items() if column}


def _holds_by_roles(table: Table, found: Mapping[str, list[str]], given: Mapping[str, str | None]) -> str:
    def has(*roles: str) -> bool:
        return not found.keys().isdisjoint(roles)

    hint = file_holds(table.source)
    if has("user") and has("role") and has("item", "group") and not has(*ACTS):
        return "memberships"
    if (
        has("item")
        and has("tags")
        and not has(*ACTS)
        and (has("user") or (table.width == 2 and hint != "items"))
    ):
        return "tags"
    if has("user") and has("item"):
        return "events"
    if has("group") and not has("user", "item", "id"):
        return "groups"
    if hint in ("items", "users") and has("id", KEY[hint]):
        return hint
    if (
        has("item", "id")
        and has(*ABOUT_ITEM)
        and not has("user")
        and hint != "events"
        and not _is_log(table, found)
    ):
        return "items"
    for holds in ("items", "users"):
        if (
            has(KEY[holds])
            and hint != "events"
            and not has("time", *ACTS)
            and not _repeats(table, found[KEY[holds]][0])
        ):
            return holds
    missing = " ".join(f"--column {role}=NAME" for role in ("user", "item") if role not in found)
    raise table.error(
        f"cannot tell what it holds. {_listing(table)} For events, add {missing}."
        " Otherwise pass it as --items FILE or --users FILE."
    )


def _is_log(table: Table, found: Mapping[str, list[str]]) -> bool:
    """Whether these are events whose user column has an unknown name."""
    return not found.keys().isdisjoint(("time", *ACTS)) and _repeats(
        table, (found.get("item") or found["id"])[0]
    )


def _holds_by_content(table: Table) -> str:
    if hint := file_holds(table.source):
        return hint
    if table.width > 1 and (_repeats(table, "c0") or not table.one("bool_or(contains(c1, ' '))")[0]):
        return "events"
    if table.width == 3 and not table.all("c2", r"regexp_matches(c2, '^\d')"):
        return "items"
    raise table.error(
        "it has no header, and could list items or users. Pass it as --items FILE or --users FILE,"
        " or, if it holds events, add --column user=1 --column item=2."
    )


def _by_position(table: Table, holds: str, given: Mapping[str, str | None]) -> dict[str, list[str]]:
    order = {
        "events": ["user", "item", "rating", "time"],
        "items": ["item", "title", "category"],
        "users": ["user", "name"] if table.width == 2 else ["user"],
    }[holds]
    if holds == "events" and table.width > 2:
        if table.all("c2", r"regexp_matches(c2, '^\d{8}|\d[-/. ]\w+[-/. ]\d')"):
            order[2:] = ["time", "rating"]
        elif table.all("c2", r"regexp_full_match(c2, '\pL\D+')"):
            order[2] = "kind"
    free = [column for column in table.names if column not in given.values()]
    found = dict(zip([role for role in order if role not in given], free, strict=False)) | dict(given)
    return {role: [column] for role, column in found.items() if column}


def _rank(table: Table, found: Mapping[str, list[str]], role: str) -> int:
    return roles_of(table.names[found[role][0]]).get(role, 0) if role in found else 99


def _repeats(table: Table, column: str) -> bool:
    return bool(table.one(f"count(DISTINCT {column}) < count({column})")[0])


def _listing(table: Table) -> str:
    return f"Its columns are {', '.join(map(repr, table.names.values()))}."


def _flag(role: str, name: str) -> str:
    return f"--column {shlex.quote(f'{role}={name}')}"
