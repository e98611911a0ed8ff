"""Serves the directory `served` on a free loopback port, which it writes to the file `port`."""
import functools
import http.server
import pathlib

handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory="served")
with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
    pathlib.Path("port").write_text(str(server.server_port))
    server.serve_forever()
