"""Uses a node's ERC-8004 registries through agent0-sdk. Arguments: the node, a keystore, and what to do."""

import base64
import json
import sys
import time
from pathlib import Path

import requests
from agent0_sdk import SDK
from eth_account import Account
from eth_utils import keccak, to_checksum_address


def refuse_other_hosts(event, arguments):
    if event == "socket.getaddrinfo":
        assert arguments[0] == "127.0.0.1", arguments


sys.addaudithook(refuse_other_hosts)
url, keystore, action, *rest = sys.argv[1:]
node = requests.get(f"{url}/v1/node", timeout=60).json()
chain, verifier = node["deployment"]["chain_id"], to_checksum_address(node["verifier"])
registries = {name.upper(): to_checksum_address(address) for name, address in node["registries"].items()}
key = Account.decrypt(Path(keystore).read_text(), "").hex()
sdk = SDK(chainId=chain, rpcUrl=f"{url}/rpc", signer=key, registryOverrides={chain: registries})

if action == "register":
    registered = sdk.createAgent(name="From agent0", description="Repairs tests").registerOnChain()
    print(registered.wait_confirmed(timeout=60).result.agentId.split(":")[-1])
    sys.exit()

number = int(rest[0])
agent, end = f"{chain}:{number}", time.monotonic() + 120
while not sdk.reputation_registry.functions.getLastIndex(number, verifier).call():
    assert time.monotonic() < end, "no feedback came"
    time.sleep(0.1)
summary = sdk.feedback_manager.getReputationSummary(agent, [verifier])
[event] = sdk.reputation_registry.events.NewFeedback.get_logs(from_block=0)
file = base64.b64decode(event.args.feedbackURI.removeprefix("data:application/json;base64,"))
assert keccak(file) == event.args.feedbackHash
found = {
    "name": sdk.loadAgent(agent).name,
    "count": summary["count"],
    "mean": summary["averageValue"],
    "tags": sdk.getFeedback(agent, verifier, 1).tags,
    "job": json.loads(file)["holdback"]["job"],
    "validations": sdk.validation_registry.functions.getSummary(number, [verifier], "fix").call(),
}
print(json.dumps(found))
