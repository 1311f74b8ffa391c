"""Runs a dashboard's queries as Grafana would."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import closing
from datetime import datetime, timedelta, timezone
from typing import Any
from urllib.parse import quote

from support.database import SUPERUSER, Database, as_user
from support.stack import ROOT

GRAFANA = ROOT / "deploy/grafana"
DASHBOARDS = {path.stem: json.loads(path.read_text()) for path in sorted(GRAFANA.glob("dashboards/*.json"))}


class Page:
    """A dashboard as it opens: each variable takes its first option, unless the address sets it."""

    def __init__(self, reader: Database, name: str, span: Sequence[datetime] = (), **address: str) -> None:
        self.reader, self.dashboard = reader, DASHBOARDS[name]
        self.values: dict[str, str] = {}
        self.options: dict[str, list[str]] = {}
        self.span = span or [moment(self.dashboard["time"][end]) for end in ("from", "to")]
        for variable in self.dashboard["templating"]["list"]:
            options = [variable["query"]]
            if variable["type"] == "query":
                options = [row["__value"] for row in self.query(variable["query"])]
            self.options[variable["name"]] = options
            self.values[variable["name"]] = address.get(variable["name"], options[0] if options else "")

    def query(self, sql: str) -> list[dict[str, Any]]:
        return self.reader.dicts(expand(sql, self.span, self.values))

    def panel(self, title: str) -> Any:
        (found,) = (panel for panel in self.dashboard["panels"] if panel["title"] == title)
        return found

    def rows(self, title: str) -> list[dict[str, Any]]:
        (target,) = self.panel(title)["targets"]
        return self.query(target["rawSql"])


def moment(text: str) -> datetime:
    if not text.startswith("now"):
        return datetime.fromisoformat(text.replace("Z", "+00:00"))
    hours = int(text[4:-1]) * {"h": 1, "d": 24}[text[-1]] if text != "now" else 0
    return datetime.now(timezone.utc) - timedelta(hours=hours)


def expand(sql: str, span: Sequence[datetime], values: Mapping[str, str]) -> str:
    """Variables first and macros second, as in Grafana. Any other use of a variable fails."""
    low, high = (f"'{end.isoformat()}'" for end in span)
    sql = re.sub(r"\$\{(\w+):percentencode\}", lambda found: quote(values[found[1]], safe=""), sql)
    for pattern, replacement in [
        (r"\$\{__from\}", str(round(span[0].timestamp() * 1000))),
        (r"\$\{__to\}", str(round(span[1].timestamp() * 1000))),
        (r"\$__timeFilter\((\w+)\)", rf"\1 BETWEEN {low} AND {high}"),
        (r"\$__timeFrom\(\)", low),
        (r"\$__timeTo\(\)", high),
        (r"\$__timeGroupAlias\((\w+), \$__interval\)", r'floor(extract(epoch from \1)/60)*60 AS "time"'),
    ]:
        sql = re.sub(pattern, replacement, sql)
    assert "$" not in sql
    return sql


def as_reader(url: str) -> closing[Database]:
    reader = Database(as_user(url, SUPERUSER))  # who alone may become another user
    reader.execute("SET SESSION AUTHORIZATION tracedock_reader; RESET ALL; SET search_path = public")
    return closing(reader)
