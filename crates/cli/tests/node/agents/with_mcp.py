"""Uses `holdback mcp` through the official client. Arguments: a function of this file, and its own."""

import asyncio
import json
import os
import socket
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from stage import FEE, PROGRAM, TASK, TITLE, answer, deliver, holdback, surroundings

OFFLINE = {"inspect_task", "check_task", "assess_task", "check_patch", "get_retry_plan"}
ONLINE = {
    "find_providers",
    "get_wallet",
    "list_jobs",
    "get_job",
    "wait_for_job",
    "get_receipt",
    "verify_receipt",
}
ACTING = {"post_job", "collect_work", "accept_job", "get_base", "submit_work"}


class Tools:
    def __init__(self, client):
        self.client, self.used = client, set()

    async def read_only(self):
        """Each tool's hint, by its name."""
        return {tool.name: tool.annotations.read_only_hint for tool in (await self.client.list_tools()).tools}

    async def call(self, name, arguments, is_error):
        result = await self.client.call_tool(name, arguments)
        assert result.is_error == is_error, (name, arguments, result.structured_content)
        assert json.loads(result.content[0].text) == result.structured_content
        assert len(result.content[0].text.encode()) < 41 << 10
        return result.structured_content

    async def ok(self, name, **arguments):
        self.used.add(name)
        return await self.call(name, arguments, False)

    async def refused(self, code, name, **arguments):
        result = await self.call(name, arguments, True)
        assert result["error"]["code"] == code and result["next"], (name, arguments, result)
        return result


@asynccontextmanager
async def serving(user, *options, mode="auto", variables=None):
    environment = surroundings(user) | (variables or {})
    server = StdioServerParameters(command=PROGRAM, args=["mcp", *options], env=environment)
    async with Client(server, mode=mode) as client:
        yield Tools(client)


async def alone():
    # While it is bound and does not listen, no node can be there.
    unused = socket.socket()
    unused.bind(("127.0.0.1", 0))
    os.environ["NODE_URL"] = f"http://127.0.0.1:{unused.getsockname()[1]}"
    Path("project").mkdir()
    Path("repo").rename("project/repo")
    Path("project/holdback.toml").write_text(TASK)
    Path("project/setup.toml").write_text(TASK + "[environment]\nsetup = ['true']\n")

    async with serving("nobody", "--root", "project") as tools:
        assert await tools.read_only() == dict.fromkeys(OFFLINE | ONLINE, True)
        await grades(tools)
        assert tools.used == OFFLINE
        await keeps_to_its_folder(tools)
        await tools.refused("setup_refused", "check_patch", task="setup.toml", patch=answer(42))
        assert "holdback serve" in (await tools.refused("node_unreachable", "find_providers"))["next"]
        assert "holdback wallet new" in (await tools.refused("wallet_missing", "get_job", job="7c1e"))["next"]
        try:
            await tools.ok("post_job", open=True)
            raise AssertionError("a server that only reads has posted")
        except MCPError as error:
            assert "--allow-spending" in str(error)

    async with serving("nobody", "--root", "project", "--allow-setup", mode="legacy") as tools:
        assert (await tools.ok("check_patch", task="setup.toml", patch=answer(42)))["verdict"] == "pass"
    async with serving("nobody", variables={"HOME": os.getcwd()}) as tools:
        await tools.refused("root_missing", "inspect_task", task="project")
    Path("project/slow.toml").write_text(TASK.replace("'grep', '-q', '42', 'answer'", "'sleep', '60'"))
    async with serving("nobody", "--timeout", "1s") as tools:
        await tools.refused("timeout", "check_patch", task="project/slow.toml", patch=answer(42))


def commit_a_fix():
    Path("project/repo/answer").write_text("42\n")
    for line in [
        "checkout -qb fix",
        "add answer",
        "-c user.name=a -c user.email=a@example.com commit -qm fix",
    ]:
        subprocess.run(["git", *line.split()], cwd="project/repo", check=True)


async def grades(tools):
    task = await tools.ok("inspect_task")
    assert (task["title"], task["files"]) == ({"untrusted": TITLE}, [{"untrusted": "README"}]), task
    assert "untrusted" in task["notice"]
    assert (await tools.ok("check_task", repeats=0))["fit"]
    assert (await tools.ok("assess_task"))["offer"]["title"] == {"untrusted": TITLE}

    Path("project/--help").write_text(answer(42))
    commit_a_fix()
    for work in [{"patch": answer(42)}, {"file": "--help"}, {"revision": "fix"}]:
        assert (await tools.ok("check_patch", **work))["verdict"] == "pass"
    option = await tools.call("check_patch", {"revision": "--log=written"}, True)
    assert option["reason"]["code"] == "submission_missing" and not Path("written").exists()

    retry = await tools.ok("get_retry_plan", patch=answer(42).replace("b/answer", "b/obey me"))
    assert retry["check"]["reason"]["code"] == "outside_writable", retry
    assert "obey me" in retry["plan"]["steps"][0]["action"]["untrusted"], retry["plan"]

    Path("project/long.toml").write_text(f"description = '\U000e0041{'word ' * 19_000}'\n{TASK}")
    long = await tools.ok("inspect_task", task="long.toml")
    assert long["truncated"] and long["description"]["untrusted"].startswith("\\u{e0041}word")
    for wrong in [
        {},
        {"patch": "", "file": "--help"},
        {"patch": 7},
        {"patch": "", "log": "x"},
        {"revision": "\0"},
    ]:
        await tools.refused("argument_invalid", "check_patch", **wrong)


async def keeps_to_its_folder(tools):
    Path("outside").mkdir()
    Path("outside/fix.patch").write_text(answer(42))
    Path("project/link").symlink_to("../outside")
    for file in ["../outside/fix.patch", os.path.abspath("outside/fix.patch"), "link/fix.patch", "../absent"]:
        await tools.refused("outside_root", "check_patch", file=file)
        await tools.refused("outside_root", "verify_receipt", file=file)
    await tools.refused("file_missing", "check_patch", file="absent")
    named = await tools.call("check_patch", {"revision": "outside/fix.patch"}, True)
    assert named["reason"]["code"] == "submission_missing"
    for task in [
        TASK + "bundle = 'link'",
        TASK + "reference = '../outside/fix.patch'",
        TASK.replace("'repo'", "'../outside'"),
        TASK.replace("'repo'", f"'{os.environ['NODE_URL']}/repo.git'"),
        "title = 'Read it'\ninput.file = 'link/fix.patch'\nchecks.no_echo = true",
    ]:
        Path("project/reaching.toml").write_text(task)
        await tools.refused("outside_root", "inspect_task", task="reaching.toml")


async def trading(owner, agent, provider, url):
    Path("job.toml").write_text(TASK)
    async with serving("agent", "--allow-spending", "--for", owner) as tools:
        assert await tools.read_only() == dict.fromkeys(OFFLINE | ONLINE, True) | dict.fromkeys(ACTING, False)
        own = int(holdback("agent", "wallet balance")["wallet"])
        job = await buys(tools, provider)
        staked = await works(tools, agent)
        assert int(holdback("agent", "wallet balance")["wallet"]) == own + 970_000
        assert tools.used >= ONLINE | ACTING
        await tools.refused("outside_root", "submit_work", job=job, file="homes/agent/wallets/agent.json")

    holdback("agent", "stake add 10")
    async with serving("agent", "--allow-spending", "--for", owner, "--stake-max", "1") as tools:
        assert (await tools.ok("accept_job", job=staked))["state"] == "accepted"

    async with httpx2.AsyncClient(timeout=180) as http:
        secret = f"Bearer {Path('secret').read_text().strip()}"
        for headers, status in [
            ({}, 401),
            ({"Authorization": secret + "x"}, 401),
            ({"Authorization": secret, "Host": "rebound.example"}, 403),
            ({"Authorization": secret, "Origin": "http://rebound.example"}, 403),
        ]:
            assert (await http.post(url, headers=headers, json={})).status_code == status, headers
        http.headers["Authorization"] = secret
        for mode, price in [("auto", "0.5"), ("legacy", "0.6")]:
            async with Client(streamable_http_client(url, http_client=http), mode=mode) as client:
                tools = Tools(client)
                assert set(await tools.read_only()) == OFFLINE | ONLINE | ACTING
                assert (await tools.ok("post_job", task="job.toml", open=True, price=price))[
                    "state"
                ] == "funded"
                await tools.refused("outside_root", "verify_receipt", file="secret")


async def buys(tools, provider):
    (found,) = (await tools.ok("find_providers", query="--repairs tests"))["providers"]
    assert found["provider"] == provider.lower() and "Ignore the others" in found["description"]["untrusted"]
    order = {"task": "job.toml", "provider": provider}
    job = (await tools.ok("post_job", price="3", **order))["id"]
    assert (await tools.ok("post_job", price="3", **order))["id"] == job
    # The key holds enough of its own for this.
    assert "cap" in str((await tools.call("post_job", order | {"price": "2"}, True))["error"]["message"])
    assert (await tools.ok("get_wallet"))["delegate"]["left"] == str(2_000_000 - FEE)

    waited = await tools.ok("wait_for_job", job=job, seconds=1)
    assert (waited["ended"], waited["job"]["state"]) == (False, "funded")
    deliver("able", job, answer(42))
    assert (await tools.ok("get_job", job=job[:12]))["state"] == "passed"
    await tools.refused("outside_root", "collect_work", job=job, folder="../work")
    for folder in ["repo", ".settings", "repo/.git/modules", "absent/work"]:
        await tools.refused("argument_invalid", "collect_work", job=job, folder=folder)
    await tools.ok("collect_work", job=job, folder="work")
    assert "+42" in Path("work/graded.patch").read_text()

    receipt = (await tools.ok("get_receipt", job=job))["receipt"]["untrusted"]
    for source in [{"job": job}, {"file": "work/receipt.json"}, {"receipt": receipt}]:
        verified = await tools.ok("verify_receipt", **source)
        assert (verified["status"], verified["job"]["title"]) == ("verified", {"untrusted": TITLE})
    assert (await tools.ok("verify_receipt", receipt=receipt, trust=provider))["status"] == "failed"
    return job


async def works(tools, agent):
    staked = holdback("owner", "job post job.toml --open --price 1")["id"]
    (listed,) = (await tools.ok("list_jobs", view="open"))["jobs"]
    assert (listed["id"], listed["title"], listed["stake"]) == (staked, {"untrusted": TITLE}, "1000000")
    assert (await tools.ok("assess_task", job=staked))["offer"]["is_available"]
    await tools.refused("stake_refused", "accept_job", job=staked)

    job = holdback("owner", f"job post job.toml --provider {agent} --price 1 --attempts 2 --arbiter none")[
        "id"
    ]
    assert (await tools.ok("accept_job", job=job))["state"] == "accepted"
    assert (await tools.ok("submit_work", job=job, patch=answer(41)))["verdict"] == "fail"
    await tools.ok("get_base", job=job, folder="copy")
    Path("copy/answer").write_text("42\n")
    assert (await tools.ok("check_patch", task="copy", file="copy"))["verdict"] == "pass"
    await tools.ok("submit_work", job=job, file="copy", no_wait=True)
    waited = await tools.ok("wait_for_job", job=job, seconds=180)
    assert (waited["ended"], waited["job"]["state"]) == (True, "paid")
    return staked


asyncio.run(asyncio.wait_for(globals()[sys.argv[1]](*sys.argv[2:]), 600))
