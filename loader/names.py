"""The usual names of columns and files."""

import re
import unicodedata
from collections.abc import Collection

USER = (
    "(?:user|usr|customer|cust|client|household|member|person|visitor|reviewer|shopper|buyer|reader|account)"
)
ITEM = (
    "(?:item|product|movie|film|book|beer|wine|article|tutorial|track|song|game|recipe|business|team|course"
    "|video|anime|post|paper|restaurant|hotel|app|content)"
)
MAKER = "(?:brewer|brewery|winery|manufacturer|maker)"
ID = "(?:id|no|nr|num|number|key|code|uuid|ref)"
EVENT = "(?:event|review|rating|order|invoice|transaction|purchase|interaction|activity|like|view)"
TIME = "(?:timestamp|datetime|date|time)"

# Patterns for plain names, best first. Two columns that match equally well are ambiguous.
ROLES = {
    "user": [f"{EVENT}?{USER}{ID}|uid", USER, f"(?:{USER}|{EVENT}?profile|{EVENT}user)name", f"{USER}?email"],
    "item": [
        f"{ITEM}?{ITEM}{ID}|iid|{ITEM}?(?:sku|stockcode|isbn|asin)",
        ITEM,
        f"(?:artist|venue|place){ID}",
    ],
    "id": [f"(?:event|review|rating|interaction){ID}", "id"],
    "time": [
        *(f"{EVENT}?{time}" for time in ("(?:timestamp|datetime)", "date", "time")),
        f"(?:unix|epoch){EVENT}?{TIME}?|ts|when|(?:created|rated|liked|viewed|ordered|purchased)(?:at|on|date)",
    ],
    "rating": [f"(?:{USER}|{ITEM}|review|star)?rating", "(?:review)?(?:overall|stars|score)", "ratings"],
    "liked": ["(?:is)?liked?"],
    "kind": ["kind|(?:event|action|interaction|activity|behaviou?r|feedback)(?:type|kind|name)?", "type"],
    "quantity": [f"{EVENT}?(?:quantity|qty|units)(?:ordered|sold)?"],
    "value": ["value|count|plays|(?:play|listen|view)count|frequency"],
    "order": [f"(?:order|invoice|basket|receipt){ID}?"],
    "text": ["(?:review)?text|review(?:body)?", "comment"],
    "recommendation_id": ["recommendationid"],
    "role": ["(?:member|membership)?role"],
    "title": [f"{ITEM}(?:title|name)", "title", f"{ITEM}?description"],
    "name": [f"{USER}(?:full)?name|(?:full|display)name", "name"],
    "subcategory": [
        *(f"(?:{ITEM}?(?:style|subcategory|aisle)|producttype){end}" for end in ("name", "s?", ID)),
    ],
    "category": [
        *(
            f"{ITEM}?{name}"
            for name in ("categoryname", "categor(?:y|ies)", "(?:style)?genres?", f"category{ID}")
        )
    ],
    "department": [f"(?:{ITEM}|style)?(?:department|family|parentcategory){end}" for end in ("name", "", ID)],
    "tags": [f"{ITEM}?tags?", "keywords?"],
    "maker": [f"{ITEM}?{MAKER}{ID}", f"{ITEM}?{MAKER}"],
    "maker_name": [f"{ITEM}?{MAKER}name"],
    "group": [f"(?:group|network){ID}", "group|network"],
    "hidden": ["(?:is)?hidden"],
    "private": ["(?:is)?private"],
    "capacity": ["capacity|maxmembers"],
    "expires": ["(?:expires|expiry|expiration)(?:at|on|date)?"],
}
ASPECT = r"(?:review_)?(appearance|look|aroma|smell|palate|feel|taste|service|cleanliness)|aspects_(\w+)"
THING = f"(?:{MAKER}|{USER}|{ITEM}|place|store|shop|brand|author|seller|vendor|region|zip|postal|[it]mdb)"
IDENTIFIER = rf"(?:\w+_)?(?:{THING}?{ID}|{THING}|isbn|ean|upc|phone)|(?!\w*(?:pa|qu|ac|gr|br)id$)\w+id"

FILES = {
    "events": f"{EVENT}s?|clicks|train|test",
    "users": f"{USER}s?|people|demographics",
    "items": f"{ITEM}s?|catalog|catalogue",
}


def snake(name: str) -> str:
    """`Beer/ABV` as `beer_abv`."""
    return "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).casefold()))


def plain(name: str) -> str:
    """`User-ID`, `userId` and `user_id` as `userid`."""
    return snake(name).replace("_", "")


def roles_of(name: str) -> dict[str, int]:
    """The roles that a column of this name may have, each with its rank: 0 is the best."""
    name = plain(name)
    ranks = {
        role: [n for n, p in enumerate(patterns) if re.fullmatch(p, name)] for role, patterns in ROLES.items()
    }
    return {role: found[0] for role, found in ranks.items() if found}


def is_key(name: str, named: Collection[str]) -> bool:
    """Whether this names a column of ids, or one of the columns that the user has `named`."""
    return plain(name) in named or not roles_of(name).keys().isdisjoint(("user", "item", "id", "group"))


def is_identifier(name: str) -> bool:
    """Whether numbers in this column name things rather than measure them."""
    return bool(re.fullmatch(IDENTIFIER, snake(name)))


def file_holds(source: str) -> str | None:
    """What a file's name says that it holds. `user_items.txt` holds events."""
    words = snake(re.split(r"[\\/]", source)[-1]).split("_")
    found = [holds for holds, pattern in FILES.items() if any(re.fullmatch(pattern, word) for word in words)]
    return "events" if len(found) > 1 else next(iter(found), None)
