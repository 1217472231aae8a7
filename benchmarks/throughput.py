"""Requests a second over HTTP, by wrk: random users, n=10, full replies."""

import json
import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.harness import chosen, header, megabytes, row, run, serving, split_files

WARM_UP, SECONDS, SOAK_MINUTES = 10, 10, 10
SCRIPT = """
local users, items = {%s}, {%s}
local function pick(ids) return ids[math.random(#ids)] end
local function user() return wrk.format("GET", "/v1/users/" .. pick(users) .. "/recommendations") end
local function similar() return wrk.format("GET", "/v1/items/" .. pick(items) .. "/similar") end
local function basket()
  local ids = {pick(items), pick(items), pick(items), pick(items), pick(items)}
  return wrk.format("POST", "/v1/recommendations", nil, '{"items":["' .. table.concat(ids, '","') .. '"]}')
end
local function mixed()
  if math.random(10) > 1 then return user() end
  local event = '[{"user":"' .. pick(users) .. '","item":"' .. pick(items) .. '"}]'
  return wrk.format("POST", "/v1/events", nil, event)
end
math.randomseed(os.time())
request = %s
"""
# The label, the function of the script, and the connections. Writes come last, as they bring on a refit.
LOADS = [
    ("users", "user", 16),
    ("baskets of five", "basket", 16),
    ("similar items", "similar", 16),
    ("users, one connection", "user", 1),
    ("users, one request in ten a write", "mixed", 16),
]


def wrk(url: str, script: Path, connections: int, seconds: int) -> list[str]:
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--latency", "-s", str(script), url]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    if "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(report)
    rate, median, p99 = (
        re.findall(rf"{label}\s+(\S+)", report)[-1] for label in ("Requests/sec:", " 50%", " 99%")
    )
    return [f"{float(rate):,.0f}", median, p99]


def measure(case: str, folder: Path) -> None:
    name = "gowalla" if case == "soak" else case
    run(folder, "load", *split_files(name))
    train = pd.read_csv(split_files(name)[0], dtype=str)
    users, items = (
        ",".join(json.dumps(id) for id in train[key].unique() if id.isalnum()) for key in ("user", "item")
    )

    def script(function: str) -> Path:
        (path := folder / "load.lua").write_text(SCRIPT % (users, items, function))
        return path

    with serving(folder) as (url, service):
        wrk(url, script("user"), 16, WARM_UP)
        soak = [(f"users, minute {minute + 1}", "user", 16) for minute in range(SOAK_MINUTES)]
        for label, function, connections in soak if case == "soak" else LOADS:
            figures = wrk(url, script(function), connections, 60 if case == "soak" else SECONDS)
            row(name, label, *figures, sum(megabytes(service).values()))


if __name__ == "__main__":
    cases = chosen(__doc__, ["retail", "gowalla", "soak"])
    header("data", "requests", "a second", "median", "p99", "MB, Python and JVM")
    for case in cases:
        with TemporaryDirectory() as folder:
            measure(case, Path(folder))
