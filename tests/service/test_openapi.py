import asyncio
import sys

from aiohttp import web

from colike.service import application
from tests.service.calling import KEY, calling
from tests.support import likes

CONFIG = """
[checks.positive_data_acceptance]
# A schema cannot say that categories form no circle, or how a condition is written.
expected-statuses = ["2xx", "400", "404", "409"]
"""


async def test_schemathesis_finds_no_fault(rec, tmp_path):
    await rec.record(likes(**{"0": "0 1", "1": "0 1 2"}))
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    host = web.Application()
    host.add_subapp("/mounted", application(rec, key=KEY))
    async with calling(host) as call:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "schemathesis.cli", "run", f"{call.url}/mounted/openapi.json"),
            *("--header", f"Authorization: Bearer {KEY}", "--checks", "all", "--phases", "coverage,fuzzing"),
            *("--seed", "1", "--max-examples", "10", "--generation-database", "none", "--no-color"),
            *("--suppress-health-check", "all"),
            cwd=tmp_path,
            stdout=asyncio.subprocess.PIPE,
        )
        output, _ = await process.communicate()
    assert process.returncode == 0 and b" passed" in output, output.decode()
