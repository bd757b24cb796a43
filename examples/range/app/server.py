"""Serves the portal on loopback. A proxy in front of it writes the access logs."""

import logging
import os
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from portal import Portal


class Handler(BaseHTTPRequestHandler):
    portal: Portal

    def do_GET(self) -> None:
        session = SimpleCookie(self.headers.get("Cookie", "")).get("session")
        response = self.portal.handle(self.command, self.path, session.value if session else "")
        self.send_response(response.status)
        self.send_header("Content-Type", response.kind)
        self.send_header("Content-Length", str(len(response.body)))
        self.end_headers()
        self.wfile.write(response.body)

    do_POST = do_GET


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)
    Handler.portal = Portal(Path(os.environ["PORTAL_DATA"]))
    HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
