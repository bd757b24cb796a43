"""Writes a practice range: app/, a week of its logs/, and the answer in key.json. One seed always gives the same files.

Each request really goes through the application, so the statuses, sizes and errors are its own.
"""

import argparse
import gzip
import inspect
import json
import logging
import shutil
import sys
import tempfile
from collections import defaultdict
from datetime import datetime, timedelta, timezone
from pathlib import Path

sys.dont_write_bytecode = True
APP = Path(__file__).resolve().parent / "app"
sys.path.insert(0, str(APP))

from portal import Portal, Response  # noqa: E402
from seed import seed  # noqa: E402
from traffic import Request, Week  # noqa: E402

BERLIN, NEW_YORK = timezone(timedelta(hours=1)), timezone(timedelta(hours=-5))


class Logs(logging.Handler):
    """Two proxies and the application, each with its own format and time zone, and a file for each day."""

    def __init__(self) -> None:
        super().__init__()
        self.files: dict[str, list[str]] = defaultdict(list)
        self.now = datetime.min

    def add(self, name: str, line: str) -> None:
        self.files[name.format(day=self.now.strftime("%Y%m%d"))].append(line + "\n")

    def emit(self, record: logging.LogRecord) -> None:
        stamp = self.now.astimezone(NEW_YORK).isoformat(sep=" ", timespec="milliseconds")
        self.add("app.log", f"{stamp} {record.levelname} {record.getMessage()}")
        if record.exc_info and record.exc_info[1]:
            error = record.exc_info[1]
            self.add("app.log", f'Traceback (most recent call last):\n  File "portal.py", in handle\n{type(error).__name__}: {error}')

    def access(self, r: Request, answer: Response, proxy: int, is_torn: bool) -> None:
        if proxy == 1:
            stamp = self.now.astimezone(BERLIN).strftime("%d/%b/%Y:%H:%M:%S %z")
            line = f'{r.client} - {r.user or "-"} [{stamp}] "{r.method} {r.target} HTTP/1.1" {answer.status} {len(answer.body)} "-" "{r.agent}"'
        else:
            request = {"remote_ip": r.client, "method": r.method, "uri": r.target, "user_agent": r.agent}
            line = json.dumps({"ts": round(self.now.timestamp(), 3), "request": request, "user_id": r.user, "status": answer.status, "size": len(answer.body)})
        self.add("proxy1/access-{day}.log" if proxy == 1 else "proxy2/access-{day}.jsonl", line[:45] if is_torn else line)

    def write(self, directory: Path) -> None:
        today = self.now.strftime("%Y%m%d")
        for name, lines in self.files.items():
            file, content = directory / name, "".join(lines).encode()
            file.parent.mkdir(parents=True, exist_ok=True)
            if "access" in name and today not in name:
                file, content = file.with_name(file.name + ".gz"), gzip.compress(content, mtime=0)
            file.write_bytes(content)


def play(week: Week) -> Logs:
    logs, logger = Logs(), logging.getLogger("portal")
    logger.addHandler(logs)
    logger.setLevel(logging.INFO)
    with tempfile.TemporaryDirectory() as data:
        seed(Path(data))
        portal = Portal(Path(data))
        for request in sorted(week.requests, key=lambda r: r.time):
            logs.now = request.time
            answer = portal.handle(request.method, request.target, f"seeded-{request.user}")
            is_torn = week.dice.chance(0.0005) and request.client not in week.campaign
            logs.access(request, answer, week.dice.pick([1, 2]), is_torn)
    return logs


def key_of(week: Week, number: int) -> dict[str, object]:
    source, first = inspect.getsourcelines(getattr(Portal, week.flaw.function))
    fault = {"file": "portal.py", "line": first, "end_line": first + len(source) - 1}
    campaign = {"flaw": week.flaw.name, "clients": week.campaign, "route": week.flaw.route, **fault}
    return {"version": 1, "seed": number, "campaigns": [campaign], "false_leads": week.false_leads, "scanners": week.scanners}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a new directory")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    if args.out.exists():
        parser.error(f"{args.out} exists already; name a new directory")
    week = Week(args.seed)
    play(week).write(args.out / "logs")
    shutil.copytree(APP, args.out / "app", ignore=shutil.ignore_patterns("__pycache__"))
    (args.out / "key.json").write_text(json.dumps(key_of(week, args.seed), indent=2) + "\n")
    (args.out / ".gitignore").write_text("/key.json\n/logs/\n")
    print(f"caulk logs hunt {args.out / 'app'} --logs {args.out / 'logs'}\ncaulk eval --key {args.out / 'key.json'}")


if __name__ == "__main__":
    main()
