import os
import signal
import time
from pathlib import Path
from subprocess import PIPE, Popen, check_output, run

import pytest

DATA = Path(__file__).parent / "data"


@pytest.mark.parametrize("expected", [(DATA / "dinner.expected").read_text().strip()])
def test_split(expected):
    assert check_output(["bill", "split", "dinner.txt"], cwd=DATA, text=True).strip() == expected


def test_streams_any_bytes():
    data = bytes(range(256)) * 4096
    assert check_output(["bill", "copy"], input=data) == data


def test_talks_with_several_at_once():
    programs = [Popen(["bill", "copy"], stdin=PIPE, stdout=PIPE, bufsize=0) for _ in range(3)]
    for line in (b"one\n", b"two\n"):
        for program in programs:
            program.stdin.write(line)
            assert program.stdout.readline() == line
    assert [program.communicate() and program.returncode for program in programs] == [0, 0, 0]


def test_surroundings(tmp_path):
    done = run(["bill", "where"], cwd=tmp_path, env={**os.environ, "CURRENCY": "EUR"}, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr.decode()) == (3, b"", f"{tmp_path} EUR\n")


@pytest.mark.parametrize("sent, code", [(signal.SIGTERM, 7), (signal.SIGKILL, -9)])
def test_ends_with_its_shim(tmp_path, sent, code):
    pulse = tmp_path / "pulse"
    pulse.touch()
    program = Popen(["bill", "wait", pulse], stdout=PIPE)
    assert program.stdout.readline() == b"ready\n"
    program.send_signal(sent)
    assert program.wait() == code
    before = None
    while before != (before := pulse.read_text()):
        time.sleep(0.2)


def test_dies_of_a_signal():
    assert run(["bill", "abort"]).returncode == -signal.SIGABRT
