"""Fills a data directory with made-up customers, each of whom is signed in."""

import os
import sqlite3
import zlib
from pathlib import Path

CUSTOMERS = [f"customer{n}" for n in range(1, 81)]
TITLES = ["hosting", "support", "licence", "training", "storage", "domain", "backup"]
DOCUMENTS = ["statement.txt", "terms.txt", "receipts.txt"]
INVOICES = range(1000, 2200)


def owner_of(number: int) -> str:
    return CUSTOMERS[zlib.crc32(b"%d" % number) // 16 % len(CUSTOMERS)]


def seed(data: Path) -> None:
    data.mkdir(parents=True, exist_ok=True)
    (data / "settings.ini").write_text("[portal]\nsigning_key = SIGNING-KEY-f3a9c1d27be8\n")
    db = sqlite3.connect(data / "portal.db")
    db.execute("CREATE TABLE sessions (id TEXT PRIMARY KEY, user TEXT)")
    db.execute("CREATE TABLE invoices (id INTEGER PRIMARY KEY, owner TEXT, title TEXT, cents INTEGER, account TEXT)")
    db.execute("CREATE INDEX by_owner ON invoices (owner)")
    db.executemany("INSERT INTO sessions VALUES (?, ?)", [(f"seeded-{user}", user) for user in [*CUSTOMERS, "backoffice"]])
    for number in INVOICES:
        owner = owner_of(number)
        row = (number, owner, TITLES[number * 13 // 5 % len(TITLES)], number * 7919 % 90000 + 500, f"ACCOUNT-{owner}-4417")
        db.execute("INSERT INTO invoices VALUES (?, ?, ?, ?, ?)", row)
    db.commit()
    db.close()
    for n, user in enumerate(CUSTOMERS):
        (data / "documents" / user).mkdir(parents=True)
        for k, name in enumerate(DOCUMENTS):
            lines = 40 + (n * 53 + k * 97) % 400
            (data / "documents" / user / name).write_text(f"ACCOUNT-{user}-4417\n" + "an entry of the ledger\n" * lines)


if __name__ == "__main__":
    seed(Path(os.environ["PORTAL_DATA"]))
