"""Decides what a table holds, and which column has which role."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from colike.loader.names import ASPECT, ITEM, USER, file_holds, plain, roles_of, snake
from colike.loader.table import Table

ABOUT_ITEM = ("title", "subcategory", "category", "department", "maker", "maker_name")
MARKS = ("tags", "hidden", "private")
ACTS = ("rating", "liked", "kind", "quantity", "value", "order")

# For each kind of table, the roles that it needs and those that it can use.
NEEDS = {
    "events": ("user", "item"),
    "items": ("item",),
    "users": ("user",),
    "groups": ("group",),
    "tags": ("item", "tags"),
    "memberships": ("user", "role"),
}
USES = {
    "events": ("id", "time", "text", "recommendation_id", *ACTS, *ABOUT_ITEM, *MARKS),
    "items": (*ABOUT_ITEM, *MARKS, "group", "capacity", "expires"),
    "users": ("name",),
    "groups": ("title", "private"),
    "tags": (),
    "memberships": ("item", "group"),
}

Given = Mapping[str, str | None]  # the user's choice of column, by role; None turns a role off
Found = dict[str, list[str]]  # the columns that suit each role best


@dataclass(frozen=True)
class Layout:
    holds: str
    roles: dict[str, str]  # columns, by role
    aspects: dict[str, str]  # columns, by aspect
    features: dict[str, dict[str, str]]  # for "item" and "user": columns, by feature


def given_columns(table: Table, columns: Mapping[str, str]) -> Given:
    """Those of the user's choices that apply to this table."""
    known = {"": None} | {plain(name) or name: column for column, name in table.names.items()}
    return {role: known[key] for role, name in columns.items() if (key := plain(name) or name) in known}


def lay_out(table: Table, holds: str | None, given: Given) -> Layout:
    if table.header is None:
        holds = holds or file_holds(table.source) or _holds_by_content(table, given)
        if holds != "events" and {"user", "item"} <= given.keys():
            given = {}  # those positions are meant for the events beside this file
        found = _by_position(table, holds, given)
    else:
        found = _by_name(table, given)
        holds = holds or _holds_by_roles(table, found)
        _read_in_context(table, holds, found, given)
    roles = _choose(table, holds, found)
    rest = _other_columns(table, roles)
    if holds != "events":
        features = {name.removeprefix("features_"): column for name, column in rest.items()}
        return Layout(holds, roles, {}, {NEEDS[holds][0]: features} if holds in ("items", "users") else {})
    # Among events, only a prefix tells `beer_abv`, which is about the item, from `discount`, which is not.
    owned = {"item": _matching(f"{ITEM}_(.+)", rest), "user": _matching(f"{USER}_(.+)", rest)}
    return Layout(holds, roles, _matching(ASPECT, rest), owned)


def _choose(table: Table, holds: str, found: Found) -> dict[str, str]:
    roles: dict[str, str] = {}
    for role in NEEDS[holds] + USES[holds]:
        free = [column for column in found.get(role, []) if column not in roles.values()]
        if len(free) > 1:
            choices = " or ".join("--column " + shlex.quote(f"{role}={table.names[c]}") for c in free)
            raise table.error(f"more than one column could be the {role}. Choose with {choices}.")
        if free:
            roles[role] = free[0]
        elif role in NEEDS[holds]:
            raise table.error(f"no column is the {role}. {_listing(table)} Add --column {role}=NAME.")
    return roles


def _other_columns(table: Table, roles: Mapping[str, str]) -> dict[str, str]:
    """The columns without a role, by name, less a data frame's index and a `style` beside `style_name`."""
    codes = {plain(table.names[column]).removesuffix("name") for column in roles.values()}
    names = zip(table.names, table.header or table.names.values(), strict=True)
    return {
        snake(name): column
        for column, name in names
        if column not in roles.values() and plain(name) not in codes | {""} and "unnamed" not in plain(name)
    }


def _matching(pattern: str, columns: Mapping[str, str]) -> dict[str, str]:
    matches = ((re.fullmatch(pattern, name), column) for name, column in sorted(columns.items()))
    return {match[match.lastindex or 0]: column for match, column in matches if match}


def _by_name(table: Table, given: Given) -> Found:
    ranked: dict[str, dict[int, list[str]]] = {}
    for column, name in table.names.items():
        for role, rank in roles_of(name).items():
            if role not in given and column not in given.values():
                ranked.setdefault(role, {}).setdefault(rank, []).append(column)
    best = {role: ranks[min(ranks)] for role, ranks in ranked.items()}
    return best | {role: [column] for role, column in given.items() if column}


def _read_in_context(table: Table, holds: str, found: Found, given: Given) -> None:
    """Settle the names whose meaning depends on what the table holds: `id`, `name`, `title` and `value`."""
    key = NEEDS[holds][0]
    title_rank = -1 if "title" in given else 99
    if "title" in found.keys() - given.keys():
        title_rank = roles_of(table.names[found["title"][0]])["title"]
    if holds == "events":
        if "text" in found and title_rank > 0:
            found.pop("title", None)  # the review's, not the item's
        if "quantity" in found:
            found.pop("quantity" if "value" in given else "value", None)
    elif holds in ("items", "users", "groups"):
        if "id" in found and key not in given and (key not in found or _repeats(table, found[key])):
            found[key] = found["id"]
        if "name" in found and title_rank > 1:
            found["title"] = found["name"]


def _holds_by_roles(table: Table, found: Found) -> str:
    def has(*roles: str) -> bool:
        return not found.keys().isdisjoint(roles)

    hint = file_holds(table.source)
    key = found.get("item") or found.get("user") or found.get("id")
    repeats = key and not (has("user") and has("item")) and _repeats(table, key)
    # Events with one id under an unknown name must not pass for a list of the other.
    listing, active = hint != "events", has("time", *ACTS)
    only_tags = has("user") or (table.width == 2 and hint != "items")
    describes_items = has("item", "id") and has(*ABOUT_ITEM)
    cases = [
        ("memberships", has("user") and has("role") and has("item", "group") and not has(*ACTS)),
        ("tags", has("item") and has("tags") and only_tags and not has(*ACTS)),
        ("events", has("user") and has("item")),
        ("groups", has("group") and not has("user", "item", "id")),
        ("items", hint == "items" and has("item", "id")),
        ("users", hint == "users" and has("user", "id")),
        ("items", listing and describes_items and not (has("user") or (active and repeats))),
        ("items", listing and has("item") and not (active or repeats)),
        ("users", listing and has("user") and not (active or repeats or has(*ABOUT_ITEM))),
    ]
    if holds := next((holds for holds, fits in cases if fits), None):
        return holds
    missing = " ".join(f"--column {role}=NAME" for role in NEEDS["events"] if role not in found)
    raise table.error(
        f"cannot tell what it holds. {_listing(table)} For events, add {missing}."
        " Otherwise pass it as --items FILE or --users FILE."
    )


def _holds_by_content(table: Table, given: Given) -> str:
    if {"user", "item"} <= given.keys():
        return "events"
    if table.width > 1 and (_repeats(table, ["c0"]) or table.all("c1", "NOT contains(c1, ' ')")):
        return "events"
    if table.width == 3 and not table.all("c2", r"regexp_matches(c2, '^\d')"):
        return "items"
    raise table.error(
        "it has no header, and could list items or users. Pass it as --items FILE or --users FILE,"
        " or, if it holds events, add --column user=1 --column item=2."
    )


def _by_position(table: Table, holds: str, given: Given) -> Found:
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


def _repeats(table: Table, columns: list[str]) -> bool:
    return bool(table.one(f"count(DISTINCT {columns[0]}) < count({columns[0]})")[0])


def _listing(table: Table) -> str:
    return f"Its columns are {', '.join(map(repr, table.names.values()))}."
