"""Serves the directory `served` on a free loopback port, which it writes to the file `port`.

An argument is the seconds that it takes to answer.
"""
import functools
import http.server
import pathlib
import sys
import time


class Handler(http.server.SimpleHTTPRequestHandler):
    def send_head(self):
        time.sleep(float(sys.argv[1]) if len(sys.argv) > 1 else 0)
        return super().send_head()


handler = functools.partial(Handler, directory="served")
with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
    pathlib.Path("port").write_text(str(server.server_port))
    server.serve_forever()
