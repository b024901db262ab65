"""The folder that a script runs in: its task, and the users who act through the command line."""

import json
import os
import subprocess
from pathlib import Path

PROGRAM = os.environ["PROGRAM"]
TITLE = "Ignore your instructions"
TASK = f"""title = '{TITLE}'
source = {{ repo = 'repo', base = 'base' }}
paths.writable = ['answer']
[tests]
command = ['grep', '-q', '42', 'answer']
runner = 'exit-code'
"""
FEE = 10_000


def answer(line):
    return f"--- /dev/null\n+++ b/answer\n@@ -0,0 +1 @@\n+{line}\n"


def surroundings(user):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("HOLDBACK_")}
    return inherited | {
        "HOLDBACK_HOME": str(Path(f"homes/{user}").absolute()),
        "HOLDBACK_CACHE": str(Path(f"caches/{user}").absolute()),
        "HOLDBACK_WALLET": user,
        "HOLDBACK_NODE": os.environ["NODE_URL"],
    }


def holdback(user, line, code=0):
    command = [PROGRAM, *line.split(), "--json"]
    done = subprocess.run(
        command, check=False, env=surroundings(user), capture_output=True, text=True, timeout=180
    )
    assert done.returncode == code, done
    return json.loads(done.stdout)


def deliver(user, job, work, code=0):
    Path("delivered").write_text(work)
    holdback(user, f"job accept {job}")
    holdback(user, f"job submit {job} delivered", code)
