"""A stand-in for Pyroscope's push API on loopback, which enforces that server's default limits.

It writes its port to the file `port`, and listens there again if that file exists. Each profile that
it accepts becomes store/N.pb.gz and a line of `series`: its samples, a tab, and its labels. Each
request adds a line to `requests`: the time in milliseconds and the status. SIGTERM ends it between
requests.
"""

import argparse
import gzip
import http.server
import json
import os
import re
import signal
import ssl
import time

CODES = {400: "invalid_argument", 401: "unauthenticated", 429: "resource_exhausted"}


class Refusal(Exception):
    pass


def require(condition, reason, status=400):
    if not condition:
        raise Refusal(status, reason)


def varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 128:
            return value, at


def decode(data):
    """A protocol buffer, as a list of values for each field number."""
    fields, at = {}, 0
    while at < len(data):
        key, at = varint(data, at)
        value, at = varint(data, at)
        require(key & 7 in (0, 2), "unexpected wire type")
        if key & 7 == 2:
            value, at = data[at : at + value], at + value
        fields.setdefault(key >> 3, []).append(value)
    require(at == len(data), "cut message")
    return fields


def check_labels(pairs):
    labels = {pair[1][0].decode(): pair[2][0].decode() for pair in map(decode, pairs)}
    require(len(labels) == len(pairs), "duplicate label name")
    require(len(labels) <= 30, "too many label names")
    require(re.fullmatch(r"[a-zA-Z_:][\w:]*", labels.get("__name__", "")), "invalid metric name")
    require(labels.get("service_name"), "service name is not provided")
    for name, value in labels.items():
        require(re.fullmatch(r"[a-zA-Z_]\w{0,1023}", name, re.ASCII), "invalid label name")
        require(len(value.encode()) <= 2048, "label value too long")
    return labels


def count_samples(data):
    require(len(data) <= 4 << 20, "the profile exceeds the size limit")
    profile = decode(data)
    samples = [decode(sample) for sample in profile.get(2, [])]
    require(len(samples) <= 16000, "the profile exceeds the samples count limit")
    require(-600 < time.time() - profile[9][0] / 1e9 < 3600, "outside of the ingestion window")
    for kind in profile[1]:
        require(b"-" not in profile[6][decode(kind)[1][0]], "sample type contains -")
    for item in profile.get(4, []) + profile.get(5, []):
        require(decode(item).get(1), "location or function id is 0")
    # Pyroscope would take these, and make a series of each value.
    require(not any(3 in sample for sample in samples), "a sample has labels")
    return sum(varint(sample[2][0], 0)[0] for sample in samples)


def ingest(body):
    accepted, size = [], 0
    for series in map(decode, decode(body).get(1, [])):
        labels = check_labels(series.get(1, []))
        for sample in map(decode, series.get(2, [])):
            data = gzip.decompress(sample[1][0])
            size += len(data) + sum(len(name + value) for name, value in labels.items())
            accepted.append((count_samples(data), labels, sample[1][0]))
    require(accepted, "no profiles received")
    require(size <= 2 << 20, "push rate limit exceeded", 429)
    for count, labels, compressed in accepted:
        with open(f"store/{len(os.listdir('store'))}.pb.gz", "wb") as file:
            file.write(compressed)
        with open("series", "a", encoding="utf-8") as file:
            print(count, " ".join(map("=".join, sorted(labels.items()))), sep="\t", file=file)


class Handler(http.server.BaseHTTPRequestHandler):
    def check_request(self):
        require(self.path == "/push.v1.PusherService/Push", "no such page", 404)
        require(self.headers["Content-Type"] == "application/proto", "wrong content type", 415)
        given = self.headers["Authorization"], self.headers["X-Scope-OrgID"]
        # As a careless proxy might, it repeats what it was sent.
        require(given == (options.authorization, options.tenant), f"unknown caller {given}", 401)
        if options.fail:
            raise Refusal(options.fail.pop(0), "told to fail")

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if options.hang:
            signal.pause()
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        status, answer = 200, b""
        try:
            self.check_request()
            ingest(body)
        except Refusal as refusal:
            status, reason = refusal.args
            answer = json.dumps({"code": CODES.get(status, "unknown"), "message": reason}).encode()
            answer = b"\n<html>Please log in</html>" if status == 200 else answer
        with open("requests", "a", encoding="utf-8") as file:
            print(int(time.monotonic() * 1000), status, file=file)
        self.send_response(status)
        if status == 429:
            self.send_header("Retry-After", "2")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])

    def log_message(self, *_):
        pass


parser = argparse.ArgumentParser()
parser.add_argument("--authorization")
parser.add_argument("--tenant")
parser.add_argument("--fail", type=int, nargs="*", help="first statuses; 200 is a login page")
parser.add_argument("--hang", action="store_true")
parser.add_argument("--tls", nargs=2, metavar=("CERTIFICATE", "KEY"))
options = parser.parse_args()

os.makedirs("store", exist_ok=True)
port = int(open("port", encoding="utf-8").read()) if os.path.exists("port") else 0
server = http.server.HTTPServer(("127.0.0.1", port), Handler)
if options.tls:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*options.tls)
    server.socket = context.wrap_socket(server.socket, server_side=True)
with open("port", "w", encoding="utf-8") as file:
    print(server.server_port, file=file)
open("listening", "w", encoding="utf-8").close()
server.serve_forever()
