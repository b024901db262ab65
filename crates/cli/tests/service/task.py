"""A tiny task whose tests give away whatever they can, packed as docs/delivery.md describes."""

import io
import os
import subprocess
import tarfile
from functools import partial

TESTS_SECRET, REFERENCE_SECRET, HISTORY_SECRET = (
    b"ONLY-IN-THE-TESTS",
    b"ONLY-IN-THE-REFERENCE",
    b"ONLY-IN-HISTORY",
)
TASK = """title = "Greet"
source = {{ repo = "repo", base = "{base}" }}
paths = {{ writable = ["src/**"] }}

[tests]
bundle = "bundle"
reference = "reference.patch"
command = ["sh", "tests/run.sh"]
report = "report.xml"
timeout = "10m"
{more}
"""
# It prints the code and all that the code prints, and names a test after each marked word in them.
TESTS = b"""# ONLY-IN-THE-TESTS
said=$(sh src/greet.sh)
cat src/greet.sh
echo "$said"
marks=$({ cat src/greet.sh; echo "$said"; } | grep -o 'ONLY-IN-[A-Z-]*' | grep -v REFERENCE | sort -u)
echo "$said" | grep -qx hello || failure="<failure message='$(echo $marks)'/>"
{
  echo "<testsuite name='greeting'><testcase name='says hello'>$failure</testcase>"
  for mark in $marks; do echo "<testcase name='$mark'>$failure</testcase>"; done
  echo "</testsuite>"
} >report.xml
test -z "$failure"
"""
FIX, SLOW_FIX = "echo hello", "sleep 600; echo hello"


def patch(line, path="src/greet.sh"):
    before = f"--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-echo hi\n"
    return f"diff --git a/{path} b/{path}\n{before}+{line}\n".encode()


def git(folder, *arguments, input=b"", **variables):
    variables |= {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments]
    return subprocess.run(
        command, cwd=folder, env=variables, input=input, capture_output=True, check=True
    ).stdout


class Repository:
    def __init__(self, folder):
        self.folder, self.git = folder, partial(git, folder)
        (folder / "src").mkdir(parents=True)
        (folder / "notes").write_text("echo hi\n")
        self.git("init", "-qb", "main")
        self.commit(f"# {HISTORY_SECRET.decode()}")
        self.base = self.commit("echo hi")
        self.commit(f"{FIX} # {HISTORY_SECRET.decode()}")

    def commit(self, line):
        (self.folder / "src/greet.sh").write_text(line + "\n")
        self.git("add", "-A")
        self.git("commit", "--allow-empty", "-qm", "Change the greeting")
        return self.git("rev-parse", "HEAD").decode().strip()

    def package(self, more="", commits=1):
        objects = self.git("rev-list", "--objects", "--no-object-names", f"-{commits}", self.base)
        entries = {
            "holdback-package": b"1\n",
            "base.pack": self.git("pack-objects", "-q", "--stdout", input=objects),
            "reference.patch": patch(f"{FIX} # {REFERENCE_SECRET.decode()}"),
            "bundle": None,
            "bundle/tests": None,
            "bundle/tests/run.sh": TESTS,
            "holdback.toml": TASK.format(base=self.base, more=more).encode(),
        }
        with tarfile.open(fileobj=(package := io.BytesIO()), mode="w", format=tarfile.GNU_FORMAT) as tar:
            for name, content in entries.items():
                entry = tarfile.TarInfo(name)
                entry.type, entry.size = (tarfile.REGTYPE, len(content)) if content else (tarfile.DIRTYPE, 0)
                tar.addfile(entry, content and io.BytesIO(content))
        return package.getvalue()
