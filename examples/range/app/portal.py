"""A portal in which customers find and download their invoices."""

import html
import json
import logging
import sqlite3
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

log = logging.getLogger("portal")

HELP = {
    "billing": "Invoices are due within thirty days of their date.",
    "refunds": "A refund takes up to a week, and goes to the account that paid.",
    "contact": "Write to the address on your invoice.",
}
ORDERS = {"newest": "id DESC", "oldest": "id", "amount": "cents DESC"}


@dataclass
class Response:
    status: int
    body: bytes
    kind: str = "text/html; charset=utf-8"


def page(status: int, title: str, content: str = "") -> Response:
    head = f'<!doctype html><title>{title}</title><link rel="stylesheet" href="/static/site.css">'
    return Response(status, f"{head}<h1>{title}</h1>{content}".encode())


def listing(rows: list[sqlite3.Row]) -> Response:
    return Response(200, json.dumps([dict(row) for row in rows]).encode(), "application/json")


class Portal:
    def __init__(self, data: Path) -> None:
        self.documents = data / "documents"
        self.db = sqlite3.connect(data / "portal.db")
        self.db.row_factory = sqlite3.Row

    def user_of(self, session: str) -> str:
        row = self.db.execute("SELECT user FROM sessions WHERE id = ?", (session,)).fetchone()
        return row["user"] if row else ""

    def handle(self, method: str, target: str, session: str) -> Response:
        try:
            url = urlsplit(target)
            return self.route(method, url.path, dict(parse_qsl(url.query)), self.user_of(session))
        except Exception:
            log.exception("request failed")
            return page(500, "Something went wrong")

    def route(self, method: str, path: str, query: dict[str, str], user: str) -> Response:
        if method != "GET":
            return page(405, "Not allowed")
        if path == "/":
            return page(200, "Welcome", '<a href="/invoices">Your invoices</a>')
        if path == "/health":
            return Response(200, b"ok", "text/plain")
        if path == "/static/site.css":
            return Response(200, b"body { font-family: sans-serif }\n" * 20, "text/css")
        if path == "/help":
            return self.help(query.get("topic", "contact"))
        if path.split("/")[1:2] not in (["invoices"], ["search"], ["download"], ["admin"]):
            return page(404, "Not found")
        if not user:
            return page(401, "Please sign in")
        if path == "/invoices":
            return self.invoices(user, query.get("order", "newest"))
        if path.startswith("/invoices/") and path[10:].isdigit():
            return self.invoice(user, int(path[10:]))
        if path == "/search":
            return self.search(user, query.get("q", ""))
        if path == "/download":
            return self.download(user, query.get("file", ""))
        if path == "/admin/export":
            return self.export(user)
        return page(404, "Not found")

    def help(self, topic: str) -> Response:
        if topic not in HELP:
            log.warning("no help on %r", topic)
            return page(200, "Help", f"<p>There is nothing on {html.escape(topic)} yet.</p>")
        return page(200, "Help", f"<p>{HELP[topic]}</p>")

    def invoices(self, user: str, order: str) -> Response:
        sql = f"SELECT id, title, cents FROM invoices WHERE owner = ? ORDER BY {ORDERS.get(order, 'id DESC')}"
        return listing(self.db.execute(sql, (user,)).fetchall())

    def invoice(self, user: str, number: int) -> Response:
        row = self.db.execute("SELECT * FROM invoices WHERE id = ?", (number,)).fetchone()
        if row is None:
            return page(404, "Not found")
        log.info("invoice %d shown", number)
        return page(200, f"Invoice {number}", f"<p>{row['title']}: {row['cents'] / 100:.2f}, from {row['account']}</p>")

    def search(self, user: str, words: str) -> Response:
        sql = f"SELECT id, title, account FROM invoices WHERE owner = '{user}' AND title LIKE '%{words}%'"
        return listing(self.db.execute(sql).fetchall())

    def download(self, user: str, name: str) -> Response:
        file = self.documents / user / name
        if not file.is_file():
            log.warning("no such document")
            return page(404, "Not found")
        return Response(200, file.read_bytes(), "application/octet-stream")

    def export(self, user: str) -> Response:
        if user != "backoffice":
            return page(403, "Staff only")
        log.info("all invoices exported")
        return listing(self.db.execute("SELECT * FROM invoices").fetchall())
