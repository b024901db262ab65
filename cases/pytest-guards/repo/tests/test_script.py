import subprocess
import sys


def test_script():
    done = subprocess.run([sys.executable, "src/bill.py", "900", "3"], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["300"] * 3
