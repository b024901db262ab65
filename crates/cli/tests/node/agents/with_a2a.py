"""Orders and follows jobs through PyPI's a2a-sdk. Arguments: a provider with stake, and its arbiter."""

import asyncio
import os
import subprocess
import sys
import uuid
from pathlib import Path
from types import SimpleNamespace

import httpx
import mcp
from a2a import types
from a2a.client import ClientConfig, create_client
from a2a.utils import errors
from client import Party
from google.protobuf.json_format import MessageToDict, ParseDict
from stage import FEE, PROGRAM, TASK, answer, deliver, holdback, surroundings

NODE, RPC = os.environ["NODE_URL"], os.environ["RPC_URL"]
CAST = Path(__file__).parent / "../../../../../contracts/node_modules/.native/cast"
DOCUMENT = "title = 'Say it'\ninput.text = 'What is six times seven?'\nchecks.contains = '42'\n"
PRICE = 2_000_000
provider, arbiter = sys.argv[1:]
buyer = Party(SimpleNamespace(about=httpx.get(f"{NODE}/v1/node").json()))


def cast(*words):
    subprocess.run([CAST, *words, "--rpc-url", RPC], check=True, stdout=subprocess.DEVNULL)


def pass_time(seconds):
    cast("rpc", "evm_increaseTime", str(seconds))
    cast("rpc", "evm_mine")


async def sign(request):
    request.headers["Authorization"] = buyer.authorization(request.method, request.url.path, request.content)


async def connect(hooks=(), streaming=True):
    # The node is told that it is behind a proxy, whose part this header plays.
    http = httpx.AsyncClient(
        headers={"X-Forwarded-Proto": "http"}, event_hooks={"request": hooks}, timeout=180
    )
    return await create_client(NODE, ClientConfig(httpx_client=http, streaming=streaming))


def state(task):
    return types.TaskState.Name(task.status.state).removeprefix("TASK_STATE_")


def files(artifacts):
    return {part.filename: part.raw for artifact in artifacts for part in artifact.parts}


async def send(client, parts, **more):
    message = types.Message(message_id=str(uuid.uuid4()), role=types.Role.ROLE_USER, parts=parts, **more)
    return [event async for event in client.send_message(types.SendMessageRequest(message=message))]


async def order(client, package="job.package", **terms):
    terms |= {"secret": str(uuid.uuid4()), "buyer": buyer.address, "price": str(PRICE)}
    parts = [ParseDict({"data": terms}, types.Part()), types.Part(raw=Path(package).read_bytes())]
    (event,) = await send(client, parts)
    assert state(event.task) == "INPUT_REQUIRED"
    return event.task


def pay(task):
    wanted = MessageToDict(task.status.message.parts[1].data)
    wallet = ["--keystore", "homes/payer/wallets/payer.json", "--password="]
    cast(
        "send",
        *wallet,
        wanted["token"],
        "transfer(address,uint256)",
        wanted["deposit_address"],
        wanted["amount"],
    )
    return int(wanted["amount"])


class Following:
    """A subscription, and the artifacts that it has brought."""

    def __init__(self, client, task):
        self.events, self.files = client.subscribe(types.SubscribeToTaskRequest(id=task)), {}

    async def until(self, wanted, words=""):
        async for event in self.events:
            self.files |= files([*event.task.artifacts, event.artifact_update.artifact])
            news = event.task if event.HasField("task") else event.status_update
            if state(news) == wanted and words in news.status.message.parts[0].text:
                return
        raise AssertionError(f"the stream ended before {wanted} {words}")

    async def ends(self, wanted, words=""):
        await self.until(wanted, words)
        assert [event async for event in self.events] == []


async def funded(client, *package, **terms):
    task = await order(client, *package, **terms)
    following = Following(client, task.id)
    await following.until("INPUT_REQUIRED")
    assert pay(task) == PRICE + FEE * terms.get("attempts", 1)
    await following.until("SUBMITTED", "is funded")
    return task, following


async def refused(error, call):
    try:
        await call
    except error as refusal:
        return str(refusal)
    raise AssertionError(f"no {error.__name__}")


def get(client, task):
    return client.get_task(types.GetTaskRequest(id=task))


def cancel(client, task, **metadata):
    return client.cancel_task(ParseDict({"id": task, "metadata": metadata}, types.CancelTaskRequest()))


async def a_private_job_is_paid(anyone, signer):
    task, following = await funded(anyone, provider=provider, attempts=2)
    job = task.context_id
    await refused(errors.TaskNotFoundError, get(anyone, job))
    assert state(await get(signer, job)) == "SUBMITTED"
    deliver("provider", job, answer(41), code=1)
    await following.until("WORKING", "attempt has failed")
    assert set(following.files) == {"receipt.json"}
    await refused(errors.TaskNotCancelableError, cancel(anyone, task.id))
    deliver("provider", job, answer(42))
    await following.ends("COMPLETED")

    assert b"+42" in following.files["graded.patch"]
    Path("receipt.json").write_bytes(following.files["receipt.json"])
    assert holdback("anyone", "verify receipt.json")["job"]["settlement"]["state"] == "paid"
    assert files((await get(signer, job)).artifacts) == following.files
    await refused(errors.UnsupportedOperationError, Following(anyone, task.id).until("COMPLETED"))
    await refused(errors.UnsupportedOperationError, send(anyone, [types.Part(text="More")], task_id=task.id))
    return job


async def an_open_job_is_cancelled(anyone, blocking):
    task = await order(blocking)
    await refused(errors.TaskNotCancelableError, cancel(anyone, task.id))
    pay(task)
    waiting = asyncio.create_task(send(blocking, [types.Part(text="I have paid")], task_id=task.id))
    await Following(anyone, task.id).until("SUBMITTED", "is funded")
    job = task.context_id
    assert state(await get(anyone, job)) == "SUBMITTED"
    assert "metadata.signature" in await refused(errors.TaskNotCancelableError, cancel(anyone, task.id))
    forged = Party(buyer.node).sign("Cancellation", job, 0)
    await refused(errors.TaskNotCancelableError, cancel(anyone, task.id, signature=forged))
    assert state(await cancel(anyone, task.id, signature=buyer.sign("Cancellation", job, 0))) == "CANCELED"
    assert [state(event.task) for event in await waiting] == ["CANCELED"]
    return job


async def no_verdict_ends_a_task_within_its_window(anyone):
    disputable = {"provider": provider, "arbiter": arbiter}
    public, _ = await funded(anyone, "document.package", stake=str(PRICE), public=True, **disputable)
    passing = Following(anyone, public.context_id)
    deliver("provider", public.context_id, "It is 42.")
    await passing.until("WORKING", "is paid for, but can still be challenged")
    assert passing.files["result.txt"].strip() == b"It is 42."

    failed, failing = await funded(anyone, **disputable)
    deliver("provider", failed.context_id, answer(41), code=1)
    await failing.until("WORKING", "The work failed")
    unpaid = await order(anyone)
    pass_time(25 * 3600)
    await passing.ends("COMPLETED")
    await failing.ends("FAILED", "refunded")
    assert set(failing.files) == {"receipt.json"}
    assert state(await get(anyone, unpaid.id)) == "FAILED"
    return public.context_id, failed.context_id


async def a_paid_pass_is_overturned(anyone):
    task, following = await funded(anyone, provider=provider, arbiter=arbiter, stake=str(PRICE), public=True)
    deliver("provider", task.context_id, answer(42))
    await following.until("WORKING", "is paid for")
    holdback("payer", f"job challenge {task.context_id} --grounds wrong")
    await following.until("WORKING", "before its arbiter")
    holdback("ann", f"arbiter rule {task.context_id} --refund --reason wrong")
    await following.ends("FAILED", "overturned")
    await mcp_knows_of_the_clawback(task.context_id)
    return task.context_id


async def mcp_knows_of_the_clawback(job):
    server = mcp.StdioServerParameters(command=PROGRAM, args=["mcp"], env=surroundings("provider"))
    async with mcp.Client(server) as client:
        listed = (await client.call_tool("list_jobs", {})).structured_content["jobs"]
        verified = (await client.call_tool("verify_receipt", {"job": job})).structured_content
    assert [it["id"] for it in listed if it["clawed_back"]] == [job]
    assert (verified["status"], verified["faults"][0]["code"]) == ("failed", "overturned")


async def listed(client, **request):
    tasks, token = [], ""
    while True:
        page = await client.list_tasks(types.ListTasksRequest(page_size=3, page_token=token, **request))
        tasks, token = [*tasks, *page.tasks], page.next_page_token
        if not token:
            assert page.total_size == len(tasks)
            return tasks


async def what_is_no_order_is_refused(anyone):
    await refused(errors.ContentTypeNotSupportedError, send(anyone, [types.Part(text="Fix my tests")]))
    parts = [ParseDict({"data": {"price": "1"}}, types.Part()), types.Part(raw=b"junk")]
    assert "secret" in await refused(errors.InvalidParamsError, send(anyone, parts))


def wrong_calls_get_their_errors():
    def call(method, **params):
        return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}

    for query, body, code in [
        ("", call("GetTask", id="x"), -32009),
        ("?A2A-Version=0.3", call("tasks/get", id="x"), -32009),
        ("?A2A-Version=1.0.1", call("GetTask", id="x"), -32001),
        ("?A2A-Version=1.0", call("GetTask"), -32602),
        ("?A2A-Version=1.0", call("ListTasks", pageSize=0), -32602),
        ("?A2A-Version=1.0", call("ListTasks", pageToken="x"), -32602),
        ("?A2A-Version=1.0", call("tasks/get"), -32601),
        ("?A2A-Version=1.0", call("GetExtendedAgentCard"), -32004),
        ("?A2A-Version=1.0", call("ListTaskPushNotificationConfigs"), -32003),
        ("?A2A-Version=1.0", [call("ListTasks")], -32600),
    ]:
        assert httpx.post(f"{NODE}/a2a{query}", json=body).json()["error"]["code"] == code, body
    respelled = call(
        "ListTasks", page_size="1", contextId=None, status=3, statusTimestampAfter="2020-01-01T01:00:00+01:00"
    )
    assert httpx.post(f"{NODE}/a2a?A2A-Version=1.0", json=respelled).json()["result"]["pageSize"] == 1
    assert httpx.post(f"{NODE}/a2a", content=b"{").json()["error"]["code"] == -32700
    of_another_body = {"Authorization": buyer.authorization("POST", "/a2a", b"{}"), "A2A-Version": "1.0"}
    assert httpx.post(f"{NODE}/a2a", json=call("ListTasks"), headers=of_another_body).status_code == 401


def the_card_names_the_proxy():
    for headers, url in [
        ({"Host": "node.example"}, "https://node.example/a2a"),
        (
            {"X-Forwarded-Host": "a.example, b.example:8443", "X-Forwarded-Prefix": "/c/"},
            "https://b.example:8443/c/a2a",
        ),
    ]:
        card = httpx.get(f"{NODE}/.well-known/agent-card.json", headers=headers).json()
        assert ParseDict(card, types.AgentCard()).supported_interfaces[0].url == url


async def main():
    for name, task in [("job", TASK), ("document", DOCUMENT)]:
        Path(f"{name}.toml").write_text(task)
        holdback("buyer", f"pack {name}.toml --out {name}.package")
    anyone, signer, blocking = await connect(), await connect([sign]), await connect(streaming=False)
    the_card_names_the_proxy()
    wrong_calls_get_their_errors()
    await what_is_no_order_is_refused(anyone)
    paid = await a_private_job_is_paid(anyone, signer)
    cancelled = await an_open_job_is_cancelled(anyone, blocking)
    overturned = await a_paid_pass_is_overturned(anyone)
    public, failed = await no_verdict_ends_a_task_within_its_window(anyone)

    own = await listed(signer)
    assert {task.id for task in own} == {paid, cancelled, overturned, public, failed} and not any(
        it.artifacts for it in own
    )
    times = [task.status.timestamp.seconds for task in own]
    assert times == sorted(times, reverse=True)
    assert [task.id for task in await listed(signer, status=types.TaskState.TASK_STATE_CANCELED)] == [
        cancelled
    ]
    shown = {task.id: set(files(task.artifacts)) for task in await listed(anyone, include_artifacts=True)}
    assert shown == {public: {"graded.patch", "result.txt", "receipt.json"}, overturned: {"receipt.json"}}


asyncio.run(asyncio.wait_for(main(), 600))
