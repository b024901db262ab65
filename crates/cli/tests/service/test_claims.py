"""Claims before the real grader, and the options for attested jobs."""

import json

from claim import stake, vouch
from client import ok
from task import FIX, patch


def test_the_node_finds_out_for_itself_what_a_claims_work_changes(node, buyer, repository, provider):
    arbiter, task = buyer.sit(), buyer.upload(repository.package('[run]\nattested = "software"'))
    stake(provider.funded(), arbiter, 2)
    for line, warnings in [(FIX, 0), ("echo what it does not", 1)]:
        job = buyer.hire(task, provider, attempts=1, arbiter=arbiter, stake=1)
        vouch(provider, job, patch(FIX), line)
        ended = provider.deliver(job, patch(FIX))
        assert (ended["state"], ended["run"]["rate_per_million"]) == ("passed", 1_000_000)
        assert node.log.read_text().count("misstates") == warnings


def test_a_beacon_is_pinned_by_its_info_and_what_cannot_be_used_stops_the_start(node, tmp_path):
    info, file = ok(node.unsigned("GET", "/v1/beacon/info")), tmp_path / "info.json"
    # With no claim, the node asks it nothing.
    following = ("--beacon", node.url, "--beacon-info", file)
    node.stop()
    for text, words in [("{", "info.json"), (json.dumps(info | {"schemeID": "other"}), "not of the scheme")]:
        file.write_text(text)
        assert words in node.refusal_to_start(*following)
    assert "info.json" in node.refusal_to_start("--measurements", file)
    assert "from 0 to 1" in node.refusal_to_start("--audit-rate-min", "2")
    assert "at most 600s" in node.refusal_to_start("--beacon-delay", "1h")

    file.write_text(json.dumps(info | {"period": 7}))
    node.start(*following, "--audit-rate-min", "10%", "--beacon-delay", "0")
    assert node.about["beacon"] == {"public_key": "0x" + info["public_key"], "genesis": 1, "period": 7}
    assert node.unsigned("GET", "/v1/beacon/public/latest").status_code == 404
