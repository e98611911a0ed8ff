# Answers made-up requests for 5 ms in every 20.
import json
import re
import time


def order(number):
    lines = [{"name": f"item {(number * 31 + i * 7) % 97}", "price": i} for i in range(30)]
    return {"id": number, "lines": lines}


def answer(number):
    request = json.loads(json.dumps(order(number)))
    request["lines"].sort(key=lambda line: line["name"])
    return ",".join(re.sub(r"\d+", str(line["price"]), line["name"]) for line in request["lines"])


number = 0
while True:
    end = time.monotonic() + 0.005
    while time.monotonic() < end:
        answer(number := number + 1)
    time.sleep(0.015)
