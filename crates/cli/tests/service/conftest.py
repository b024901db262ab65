"""One node, buyer and task for each file. A file's `OPTIONS` are its node's."""

import pytest

pytest.register_assert_rewrite("client", "node")

from client import Party
from node import Node
from task import Repository


@pytest.fixture(scope="module")
def node(request, tmp_path_factory):
    with Node(tmp_path_factory.mktemp("node")) as node:
        yield node.start(*getattr(request.module, "OPTIONS", ()))


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    return Repository(tmp_path_factory.mktemp("repository"))


@pytest.fixture(scope="module")
def buyer(node):
    return Party(node).funded()


@pytest.fixture(scope="module")
def task(buyer, repository):
    return buyer.upload(repository.package())


@pytest.fixture
def provider(node):
    return Party(node)


@pytest.fixture
def stranger(node):
    return Party(node)
