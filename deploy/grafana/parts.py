"""Grafana's JSON for panels, variables, links and alert rules."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

Json = dict[str, Any]

DATA_SOURCE = {"type": "grafana-postgresql-datasource", "uid": "tracedock"}
AXIS_START_MS = 946684800000  # tracedock.axis_ms(0)
GRID_WIDTH = 24


def sql(text: str) -> str:
    """Turns @name into that variable's value, as text. The subquery decodes it once, not once per row."""
    return re.sub(r"@(\w+)", r"(SELECT tracedock.from_url('${\1:percentencode}'))", " ".join(text.split()))


def target(query: str, form: str = "table") -> Json:
    written = {"editorMode": "code", "rawQuery": True, "rawSql": sql(query)}
    return {"refId": "A", "datasource": DATA_SOURCE, "format": form, **written}


def override(matcher: str, option: str, setting: str, value: object) -> Json:
    return {"matcher": {"id": matcher, "options": option}, "properties": [{"id": setting, "value": value}]}


def link(title: str, dashboard: str, rest: str = "${__url_time_range}", **variables: str) -> Json:
    """Each variable comes from the named column of the clicked row or, as @name, from this dashboard."""
    if dashboard != "trace":
        variables = {"project": "@project", **variables}
    sources = {name: at[1:] if at[0] == "@" else f"__data.fields.{at}" for name, at in variables.items()}
    settings = [f"var-{name}=${{{source}:percentencode}}" for name, source in sources.items()]
    return {"title": title, "url": f"/d/tracedock-{dashboard}?{'&'.join([*settings, rest])}"}


# For a table with the text columns `trace` and `axis_end`.
TRACE_LINK = link(
    "Show the whole trace", "trace", f"from={AXIS_START_MS}&to=${{__data.fields.axis_end}}", trace="trace"
)


# For a table with the text columns `page` and `page_url`. The address is encoded already.
PAGE_LINK = {"title": "Open in tracedock", "url": "${__data.fields.page_url:raw}", "targetBlank": True}


def panel(kind: str, title: str, about: str, query: Json, width: int, height: int = 9) -> Json:
    return {
        "type": kind,
        "title": title,
        "description": about,
        "datasource": DATA_SOURCE,
        "targets": [query],
        "gridPos": {"w": width, "h": height},
        "fieldConfig": {"defaults": {}, "overrides": []},
        "options": {},
    }


def table(
    title: str,
    about: str,
    query: str,
    *,
    width: int = GRID_WIDTH,
    height: int = 9,
    units: Mapping[str, str] | None = None,
    links: Mapping[str, Json] | None = None,
    page: str = "",
) -> Json:
    """`page` makes the address of a row's page from its columns. Where that is NULL, there is nothing to click."""
    if page:
        # A subquery's order is kept where the outer query neither joins nor groups.
        query = f"""SELECT *, CASE WHEN page_url IS NOT NULL THEN 'open' END AS page
                    FROM (SELECT *, {page} AS page_url FROM ({query}) AS listed OFFSET 0) AS linked"""
        links = {**(links or {}), "page": PAGE_LINK}
    made = panel("table", title, about, target(query), width, height)
    overrides = [override("byName", column, "unit", unit) for column, unit in (units or {}).items()]
    overrides += [override("byName", column, "links", [to]) for column, to in (links or {}).items()]
    for to, column in (TRACE_LINK, "axis_end"), (PAGE_LINK, "page_url"):
        if to in (links or {}).values():
            overrides.append(override("byName", column, "custom.hidden", True))
    made["fieldConfig"] = {"defaults": {"custom": {"filterable": True}}, "overrides": overrides}
    return made


def series(title: str, about: str, query: str, *, unit: str = "", style: str = "line", width: int = 12) -> Json:
    """Without a `unit`, each series ends in its own, in brackets."""
    made = panel("timeseries", title, about, target(query, "time_series"), width)
    custom: Json = {"drawStyle": style, "showPoints": "auto", "spanNulls": True}
    if style == "bars":
        custom |= {"fillOpacity": 80, "stacking": {"mode": "normal", "group": "A"}}
        made["interval"] = "1m"
    own_units = {} if unit else {"ns": "ns", "bytes": "bytes", "ratio": "percentunit"}
    made["fieldConfig"] = {
        "defaults": {"unit": unit or "short", "custom": custom},
        "overrides": [override("byRegexp", rf"/.*\({name}\)/", "unit", shown) for name, shown in own_units.items()],
    }
    return made


def flame_graph(title: str, about: str, query: str) -> Json:
    return panel("flamegraph", title, about, target(query), GRID_WIDTH, 16)


def choice(name: str, query: str) -> Json:
    """A variable whose `query` gives one text column, the default first. It follows the time range."""
    labelled = f"SELECT coalesce(nullif(v, ''), '(none)') AS __text, v AS __value FROM ({query}) AS choice (v)"
    return {"type": "query", "name": name, "datasource": DATA_SOURCE, "query": sql(labelled), "refresh": 2, "sort": 0}


def annotation(name: str, query: str) -> Json:
    return {"name": name, "datasource": DATA_SOURCE, "enable": True, "iconColor": "red", "target": target(query)}


def dashboard(name: str, title: str, variables: Sequence[Json], panels: Sequence[Json], **settings: object) -> Json:
    """Panels fill the grid from left to right."""
    x = y = bottom = 0
    for number, each in enumerate(panels, 1):
        if x + each["gridPos"]["w"] > GRID_WIDTH:
            x, y = 0, bottom
        each["id"] = number
        each["gridPos"] |= {"x": x, "y": y}
        x, bottom = x + each["gridPos"]["w"], max(bottom, y + each["gridPos"]["h"])
    flags = dict.fromkeys(("asDropdown", "includeVars", "keepTime", "targetBlank"), False)
    others = {"type": "dashboards", "title": "tracedock", "tags": ["tracedock"], "icon": "", "tooltip": "", **flags}
    return {
        "uid": f"tracedock-{name}",
        "title": title,
        "tags": ["tracedock"],
        "schemaVersion": 39,
        "editable": False,
        "graphTooltip": 1,
        "time": {"from": "now-30d", "to": "now"},
        "links": [others],
        "templating": {"list": variables},
        "annotations": {"list": []},
        "panels": panels,
        **settings,
    }


def alert(name: str, title: str, summary: str, seconds: int, query: str) -> Json:
    """Fires for each row of `query` whose `value` is above 0. Its text columns become labels."""
    timed = target(f"SELECT $__timeTo()::timestamptz AS time, * FROM ({query}) AS found", "time_series")
    last = {"refId": "B", "type": "reduce", "expression": "A", "reducer": "last"}
    above = {"refId": "C", "type": "threshold", "expression": "B"}
    steps: list[Json] = [timed, last, {**above, "conditions": [{"evaluator": {"type": "gt", "params": [0]}}]}]
    return {
        "uid": f"tracedock-{name}",
        "title": title,
        "condition": "C",
        "for": "0s",
        "noDataState": "OK",
        "execErrState": "Error",
        "annotations": {"summary": summary},
        "data": [
            {
                "refId": step["refId"],
                "datasourceUid": DATA_SOURCE["uid"] if step is timed else "__expr__",
                "relativeTimeRange": {"from": seconds, "to": 0},
                "model": step,
            }
            for step in steps
        ],
    }
