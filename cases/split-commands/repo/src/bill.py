import os
import signal
import sys
import time

verb, *rest = sys.argv[1:]
if verb == "split":
    total, ways = map(int, open(rest[0]).read().split())
    print(*[total // ways] * ways)
elif verb == "copy":
    while chunk := os.read(0, 1 << 16):
        sys.stdout.buffer.write(chunk)
        sys.stdout.flush()
elif verb == "where":
    print(os.getcwd(), os.environ.get("CURRENCY"), file=sys.stderr)
    sys.exit(3)
elif verb == "wait":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))
    print("ready", flush=True)
    while True:
        with open(rest[0], "a") as pulse:
            pulse.write(".")
        time.sleep(0.01)
elif verb == "abort":
    os.abort()
