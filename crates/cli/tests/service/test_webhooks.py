"""Webhooks, as PyPI's `standardwebhooks` receives them."""

import select
import socket

import pytest
from client import Party, ok, refused, until
from node import serving
from standardwebhooks import Webhook, WebhookVerificationError

OPTIONS = ["--allow-urls", "--allow-private-addresses"]


def test_events_arrive_signed_and_in_order_after_a_failure_and_a_redirect(buyer, task, provider):
    received, statuses = [], [204, 500, 200, 307]

    def receive(request, body):
        received.append((request.path, dict(request.headers), body))
        return statuses.pop(0) if statuses else 200, [("Location", "/elsewhere")], b""

    with serving(receive, "localhost") as url:
        before = buyer.hire(task, provider)
        webhook = ok(provider.post("/v1/webhooks", {"url": f"{url}/hook"}))
        buyer.hire(task, provider)
        buyer.hire(task, provider)
        provider.decide(before, "Abandonment", 0)
        until(lambda: ok(provider.get("/v1/webhooks"))["items"][0]["failures"])
        until(lambda: len(received) == 5)
        until(lambda: ok(provider.get("/v1/webhooks"))["items"] == [webhook])
        other = ok(provider.post("/v1/webhooks", {"url": f"{url}/hook"}))

    first, second, third = provider.events()[1:]
    verified = [Webhook(webhook["secret"]).verify(body, headers) for _, headers, body in received]
    assert verified == [first, second, second, third, third]
    assert {path for path, *_ in received} == {"/hook"}
    assert len({headers["webhook-id"] for _, headers, _ in received}) == 3
    with pytest.raises(WebhookVerificationError):
        Webhook(other["secret"]).verify(received[0][2], received[0][1])


def test_an_account_has_ten_and_nobody_else_sees_or_removes_them(provider, stranger):
    with serving(None) as url:
        added = [ok(provider.post("/v1/webhooks", {"url": url})) for _ in range(10)]
        refused(provider.post("/v1/webhooks", {"url": url}), 409, "too_many")
    assert ok(stranger.get("/v1/webhooks"))["items"] == []
    refused(stranger.send("DELETE", "/v1/webhooks/" + added[0]["id"]), 404, "not_found")
    assert provider.send("DELETE", "/v1/webhooks/" + added[0]["id"]).status_code == 204
    assert len(ok(provider.get("/v1/webhooks"))["items"]) == 9


def test_no_url_is_contacted_by_default_and_no_private_one_under_allow_urls(node, buyer, task):
    with socket.create_server(("127.0.0.1", 0)) as receiver:
        provider, port = Party(node), receiver.getsockname()[1]
        urls = [f"https://{host}:{port}/hook" for host in ("127.0.0.1", "localhost", "2130706433")]
        job = buyer.hire(task, provider)
        # These two are from a time when the operator allowed them.
        for url in urls[:2]:
            ok(provider.post("/v1/webhooks", {"url": url}))

        for options, code in [([], "urls_off"), (["--allow-urls"], "private_address")]:
            node.stop()
            node.start(*options)
            for url in urls:
                refused(provider.post("/v1/webhooks", {"url": url}), 403, code)
                refused(provider.link(job, url), 403, code)
            buyer.hire(task, provider)
        until(lambda: all(webhook["failures"] for webhook in ok(provider.get("/v1/webhooks"))["items"]))
        assert select.select([receiver], [], [], 0)[0] == []
