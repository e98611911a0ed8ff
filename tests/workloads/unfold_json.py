"""Checks a speedscope or Firefox Profiler file's structure, and prints a line for each sample."""

import json
import sys


def speedscope(document):
    frames = document["shared"]["frames"]
    for profile in document["profiles"]:
        stack, since = [], profile["startValue"]
        for event in profile["events"]:
            assert since <= event["at"] <= profile["endValue"]
            if stack and event["at"] > since:
                names = [frames[frame]["name"] for frame in stack]
                yield profile["name"], since / 1e6, names, (event["at"] - since) / 1e6
            since = event["at"]
            if event["type"] == "O":
                stack.append(event["frame"])
            else:
                assert stack.pop() == event["frame"]
        assert not stack


def firefox(document):
    for thread in document["threads"]:
        for table in thread.values():
            if isinstance(table, dict):
                columns = [column for column in table.values() if isinstance(column, list)]
                assert {len(column) for column in columns} == {table["length"]}
        samples, stacks = thread["samples"], thread["stackTable"]
        for time, stack, weight in zip(samples["time"], samples["stack"], samples["weight"]):
            names = []
            while stack is not None:
                function = thread["frameTable"]["func"][stacks["frame"][stack]]
                names.insert(0, thread["stringArray"][thread["funcTable"]["name"][function]])
                assert stacks["prefix"][stack] is None or stacks["prefix"][stack] < stack
                stack = stacks["prefix"][stack]
            yield thread["name"], time, names, weight


with open(sys.argv[1], encoding="utf-8") as file:
    read = speedscope if sys.argv[1].endswith(".speedscope.json") else firefox
    for thread, time, names, weight in read(json.load(file)):
        print(f"{thread}: {time:g} ms {';'.join(names)} {weight:g}")
