"""A generator for `command` methods, which misbehaves as its prompt tells it to."""

import sys

SOURCE = """
import hashlib, json, os, sys, time
from PIL import Image

print("loading")
for line in sys.stdin:
    request = json.loads(line)
    with open("asked.log", "a") as log:
        print(json.dumps(request | {"pid": os.getpid(), "gpu": os.environ.get("CUDA_VISIBLE_DEVICES")}), file=log)
    text, out = request["prompt"], request["out"]
    reply = {"out": out, "details": {"sees_database": "DATABASE_URL" in os.environ}}
    print("working on", text[:40], file=sys.stderr)
    time.sleep(float(sys.argv[1]))
    if "crash" in text:
        raise RuntimeError("the weights caught fire")
    elif "hang" in text:
        time.sleep(600)
    elif "refuse" in text:
        reply["error"] = "not this one"
    elif "junk" in text:
        open(out, "w").write("no image")
    elif "reference" in request:
        Image.open(request["reference"]).save(out)
    elif "nothing" not in text:
        noise = hashlib.shake_128(f"{text} {request['seed']}".encode()).digest(32 * 32 * 3)
        Image.frombytes("RGB", (32, 32), noise).save(out)
    print(json.dumps({"out": "another.png"}), json.dumps({"loss": 1}), sep="\\n")
    print("100%|###|", json.dumps(reply))
"""


def install(folder, pause=0.0):
    """Write it into `folder`, where it notes each request in asked.log. Returns its command."""
    (folder / "draw.py").write_text(SOURCE)
    return [sys.executable, "draw.py", str(pause)]
