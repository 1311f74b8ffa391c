"""Writes the dashboards and alert rules. Usage: python3 deploy/grafana/generate.py [DIRECTORY]"""

import json
import sys
from pathlib import Path

from parts import TRACE_LINK, Json, alert, annotation, choice, dashboard, flame_graph, link, series, table

HOUR = 3600
RANGE = "$__timeFrom(), $__timeTo()"
AXIS_END = "ceil(tracedock.axis_ms(end_ts - start_ts + 1))::bigint::text AS axis_end"
TRACE_PAGE = "tracedock.trace_url(trace::bigint)"
CYCLES_FIRST = "GROUP BY event ORDER BY event !~ 'cycles|clock', event ~ '/', event"
METRIC = choice("metric", f"SELECT name FROM tracedock.fleet_metrics(@project, @branch, @scenario, {RANGE})")


def run_label(name: str, runs: str) -> Json:
    """A variable for one label of runs, the commonest value first."""
    return choice(name, f"SELECT coalesce({name}, '') FROM {runs} GROUP BY 1 ORDER BY count(*) DESC, 1")


PROJECT = run_label("project", "tracedock.run WHERE $__timeFilter(run_at)")
# No run need be labelled with a branch that moves only by fast-forwards.
BRANCH = choice(
    "branch",
    """SELECT branch FROM (SELECT coalesce(branch, '') AS branch, false AS is_known FROM tracedock.run
       WHERE $__timeFilter(run_at) AND project = @project
       UNION ALL SELECT branch, true FROM tracedock.known_branches(@project)) AS named
       GROUP BY 1 ORDER BY bool_or(is_known) DESC, count(*) DESC, 1""",
)
SCENARIO = run_label("scenario", f"tracedock.branch_runs(@project, @branch, {RANGE})")


def fleet() -> Json:
    builds = f"tracedock.fleet_series(@project, @branch, @scenario, @metric, {RANGE})"
    changes = """SELECT * FROM tracedock.change_point
                 WHERE $__timeFilter(run_at) AND project = @project AND branch = @branch"""
    # Grafana shows an annotation's text as HTML.
    marks = annotation(
        "Change points",
        f"""SELECT coalesce(plotted.run_at, found.run_at) AS time,
            CASE WHEN accepted THEN 'accepted' ELSE verdict END AS tags,
            replace(replace(format('%s on %s: %s%% from %s to %s', kind, model,
            round(change_percent::numeric, 1), previous_build, build), '&', '&amp;'), '<', '&lt;') AS text
            FROM ({changes} AND scenario = @scenario AND metric = @metric) AS found
            LEFT JOIN {builds} AS plotted USING (build, model)""",
    )
    panels = [
        table(
            "Change points",
            "The newest 500 that tracedock detect found on this branch, in any scenario.",
            f"""SELECT run_at, verdict, accepted, kind, metric, scenario, model, previous_build, build, change_percent,
                before, after, unit FROM ({changes}) AS found
                LEFT JOIN tracedock.ordered_builds(@project, {RANGE}) AS ordered USING (build)
                ORDER BY ordered.place DESC NULLS LAST, run_at DESC, abs(change_percent) DESC,
                scenario, model, metric LIMIT 500""",
            units={"change_percent": "percent", "before": "short", "after": "short"},
            links={
                "metric": link("Plot it", "fleet", branch="@branch", scenario="scenario", metric="metric"),
                "build": link(
                    "Compare",
                    "builds",
                    candidate="build",
                    baseline="previous_build",
                    scenario="scenario",
                    model="model",
                ),
            },
            page="tracedock.history_url(metric, @project, @branch, scenario, model, build)",
        ),
        series(
            "Metric by build",
            "The median of each build's runs on each model, in the order of history. "
            "Incomplete runs and quarantined devices are left out.",
            f"""SELECT run_at AS time, format('%s (%s)', model, unit) AS metric, median AS value
                FROM {builds} ORDER BY 1""",
            width=24,
        ),
        table(
            "Builds",
            "The newest 500 points of the plot.",
            f"SELECT * FROM {builds} ORDER BY run_at DESC LIMIT 500",
            width=12,
            units=dict.fromkeys(("median", "lowest", "highest"), "short"),
            links={"build": link("Compare", "builds", candidate="build", scenario="@scenario", model="model")},
            page="tracedock.history_url(@metric, @project, @branch, @scenario, coalesce(model, ''), build)",
        ),
        table(
            "Gate verdicts",
            "The newest 200 calls of tracedock gate, on any branch.",
            """SELECT decided_at, verdict, branch, candidate, baseline[1] AS baseline,
               cardinality(baseline) AS baselines, verdict_id::text
               FROM tracedock.verdict WHERE $__timeFilter(decided_at) AND project = @project
               ORDER BY decided_at DESC LIMIT 200""",
            width=12,
            links={"candidate": link("Compare", "builds", candidate="candidate", baseline="baseline")},
            page="tracedock.verdict_url(verdict_id::bigint)",
        ),
    ]
    return dashboard(
        "fleet", "Fleet regressions", [PROJECT, BRANCH, SCENARIO, METRIC], panels, annotations={"list": [marks]}
    )


def builds() -> Json:
    pair = "@project, @baseline, @candidate, @scenario, @model"
    of_candidate = "tracedock.run WHERE project = @project AND build = @candidate"
    variables = [
        PROJECT,
        choice("candidate", f"SELECT build FROM tracedock.ordered_builds(@project, {RANGE}) ORDER BY place DESC"),
        choice(
            "baseline", f"SELECT build FROM tracedock.earlier_builds(@project, @candidate, {RANGE}) ORDER BY preference"
        ),
        run_label("scenario", of_candidate),
        run_label("model", f"{of_candidate} AND coalesce(scenario, '') = @scenario"),
        choice(
            "event",
            f"""SELECT event FROM tracedock.compared_runs({pair}) AS run, LATERAL (
                SELECT event FROM tracedock.run_trace JOIN tracedock.profile_process USING (trace_id)
                WHERE run_id = run.run_id OFFSET 0) AS recorded {CYCLES_FIRST}""",
        ),
    ]
    amounts = dict.fromkeys(("baseline", "candidate", "change"), "short")
    panels = [
        table(
            "Gate verdict",
            "The gate's latest verdict on this candidate with this baseline, over all models.",
            """SELECT name, verdict, gated, change_percent, low_percent, high_percent, detectable_percent, reason,
               verdict_id::text FROM tracedock.verdict_metric WHERE scenario = @scenario AND verdict_id = (
               SELECT max(verdict_id) FROM tracedock.verdict WHERE project = @project AND candidate = @candidate
               AND @baseline = ANY (baseline))
               ORDER BY verdict <> 'regression', verdict = 'pass', abs(change_percent) DESC""",
            width=12,
            units={f"{name}_percent": "percent" for name in ("change", "low", "high", "detectable")},
            page="tracedock.verdict_url(verdict_id::bigint)",
        ),
        table(
            "Metrics",
            "Medians on this model, with no test of significance. An empty side did not record the metric.",
            f"SELECT * FROM tracedock.compare_metrics({pair}) ORDER BY abs(change_percent) DESC NULLS LAST, name",
            width=12,
            units={"baseline": "short", "candidate": "short", "change_percent": "percent"},
            page="tracedock.history_url(name, @project, NULL, @scenario, @model, @candidate)",
        ),
        flame_graph(
            "Differential flame graph",
            "Mean period per run. Colours compare shares of the total; the table below has the absolute changes.",
            f"SELECT * FROM tracedock.flame_graph_diff({pair}, @event)",
        ),
        table(
            "Functions that changed most",
            "Mean self period per run.",
            f"""SELECT name, library, process, baseline, candidate, change FROM tracedock.compare_costs({pair})
                WHERE kind = 'function' AND measure = @event ORDER BY abs(change) DESC""",
            width=12,
            units=amounts,
        ),
        table(
            "Libraries, threads, slices and allocation sites",
            "Mean per run: ns, bytes or the event's period.",
            f"""SELECT kind, measure, name, process, baseline, candidate, change FROM tracedock.compare_costs({pair})
                WHERE kind <> 'function' ORDER BY kind, measure, abs(change) DESC""",
            width=12,
            units=amounts,
        ),
        table(
            "Compared runs",
            "The newest 20 a side. Incomplete, unfinished and lossy runs, and quarantined devices, are left out.",
            f"""SELECT build, device, run_at, t.* FROM tracedock.compared_runs({pair}) AS chosen, LATERAL (
                SELECT * FROM tracedock.run WHERE run_id = chosen.run_id OFFSET 0) AS run, LATERAL (
                SELECT trace_id::text AS trace, format, events, lost_events, {AXIS_END}
                FROM tracedock.run_trace JOIN tracedock.trace USING (trace_id) WHERE run_id = run.run_id OFFSET 0) AS t
                ORDER BY is_candidate, run_at""",
            links={"trace": TRACE_LINK},
            page=TRACE_PAGE,
        ),
    ]
    return dashboard("builds", "Build against build", variables, panels)


def trace() -> Json:
    chosen = "(SELECT tracedock.chosen_trace(@trace))"
    shown = f"tracedock.axis_range({chosen}, ${{__from}}, ${{__to}}) AS r"
    window = "r.trace_id, from_ts, to_ts"
    time = "to_timestamp(tracedock.axis_ms(ts - (ts - from_ts) % step - r.start_ts) / 1000) AS time"
    process = "format('%s %s', p.name, e.pid) AS metric"
    named = "LEFT JOIN tracedock.process p USING (trace_id, ipid)"
    variables = [
        {"type": "textbox", "name": "trace", "label": "trace id (empty for the newest)", "query": ""},
        choice("event", f"SELECT event FROM tracedock.profile_process WHERE trace_id = {chosen} {CYCLES_FIRST}"),
    ]
    panels = [
        table(
            "Trace",
            "Click the id to fit the time axis, which shows time since the trace's start.",
            f"""SELECT trace_id::text AS trace, project, build, scenario, model, device, format,
                end_ts - start_ts AS length, events, lost_events, unfinished, expired, detail, {AXIS_END}
                FROM tracedock.trace
                LEFT JOIN tracedock.run_trace USING (trace_id) LEFT JOIN tracedock.run USING (run_id)
                WHERE trace_id = {chosen}""",
            height=4,
            units={"length": "ns"},
            links={
                "trace": TRACE_LINK,
                "build": link("Compare", "builds", "from=now-30d&to=now", project="project", candidate="build"),
            },
            page=TRACE_PAGE,
        ),
        table(
            "Events",
            "Whether the database has this trace's events, which the next five panels need.",
            f"""SELECT coalesce('Not in the database, so the next five panels are empty. Run: ' || restore_command,
                'In the database.') AS events FROM tracedock.trace WHERE trace_id = {chosen}""",
            height=3,
        ),
        series(
            "CPU load",
            "The share of time in which each CPU was not idle.",
            f"""SELECT {time}, 'CPU ' || cpu AS metric, busy AS value
                FROM {shown}, tracedock.cpu_load({window}, step) ORDER BY 1""",
            unit="percentunit",
        ),
        table(
            "Threads",
            "The 100 that ran longest in the time range.",
            f"""SELECT t.* FROM {shown}, tracedock.thread_times({window}) AS t
                ORDER BY running DESC NULLS LAST LIMIT 100""",
            width=12,
            units=dict.fromkeys(("running", "runnable", "blocked"), "ns"),
        ),
        table(
            "Slices",
            "The 100 names with the most time among finished slices that touch the time range. Digits become #.",
            f"""SELECT regexp_replace(name, '[0-9]+', '#', 'g') AS name, category, sum(n) AS count, sum(total) AS total,
                max(longest) AS longest
                FROM (SELECT name, category, count(*) AS n, sum(dur) AS total, max(dur) AS longest
                FROM {shown}, tracedock.slice_window({window}) WHERE dur IS NOT NULL GROUP BY 1, 2) AS exact
                GROUP BY 1, 2 ORDER BY total DESC LIMIT 100""",
            units={"total": "ns", "longest": "ns"},
        ),
        series(
            "Frames",
            "Each process's longest frame in each step of the axis.",
            f"""SELECT {time}, {process}, max(dur) AS value FROM {shown}, LATERAL tracedock.frame_window({window}) AS e
                {named} WHERE ts >= from_ts AND dur IS NOT NULL GROUP BY 1, 2 ORDER BY 1""",
            unit="ns",
            style="points",
        ),
        series(
            "Resident memory",
            "The ten processes with the highest peak in the time range.",
            f"""WITH rss AS (SELECT {time}, {process}, max(vm_rss_kb) * 1024.0 AS value
                FROM {shown}, LATERAL tracedock.process_memory_window({window}) AS e {named}
                WHERE vm_rss_kb IS NOT NULL GROUP BY 1, 2)
                SELECT * FROM rss WHERE metric IN (SELECT metric FROM rss GROUP BY 1 ORDER BY max(value) DESC LIMIT 10)
                ORDER BY 1""",
            unit="bytes",
        ),
        flame_graph(
            "Flame graph",
            "The event's period over the whole trace, whatever the time range.",
            f"SELECT * FROM tracedock.flame_graph({chosen}, @event)",
        ),
        table(
            "Metrics",
            "Of the whole trace.",
            f"SELECT name, value, unit FROM tracedock.metric WHERE trace_id = {chosen} ORDER BY name",
            units={"value": "short"},
        ),
    ]
    first_seconds = {"from": "2000-01-01T00:00:00.000Z", "to": "2000-01-01T00:00:10.000Z"}
    return dashboard("trace", "One trace", variables, panels, time=first_seconds, timezone="utc")


QUARANTINED = "EXISTS (SELECT FROM tracedock.quarantine q WHERE q.device = d.device AND until IS NULL)"


def devices() -> Json:
    model = run_label(
        "model",
        "tracedock.run WHERE $__timeFilter(run_at) AND project = @project AND coalesce(scenario, '') = @scenario",
    )
    panels = [
        table(
            "Against their peers",
            "As tracedock detect last ranked them, within each model.",
            f"""SELECT model, device, slower_percent, is_outlier, {QUARANTINED} AS quarantined, runs, peers, ranked_at
                FROM tracedock.device_rank d ORDER BY is_outlier DESC, slower_percent DESC""",
            units={"slower_percent": "percent"},
            links={"model": link("Plot its devices", "devices", branch="@branch", scenario="@scenario", model="model")},
        ),
        series(
            "Metric by device",
            "The median of each build's runs on each device of the model, quarantined or not.",
            f"""SELECT run_at AS time, format('%s (%s)', device, unit) AS metric, median AS value
                FROM tracedock.device_series(@project, @branch, @scenario, @model, @metric, {RANGE}) ORDER BY 1""",
            width=24,
        ),
        table(
            "Activity",
            "Uploads by device, the longest silent first.",
            """SELECT device, model, max(finished_at) AS last_upload, count(*) AS uploads, count(error_code) AS rejected
               FROM tracedock.upload WHERE $__timeFilter(finished_at) AND project = @project
               GROUP BY 1, 2 ORDER BY 3""",
            width=12,
        ),
        table(
            "Quarantines",
            "Those that last, or ended in the time range. An empty start covers all earlier runs.",
            """SELECT device, nullif(since, '-infinity') AS since, until, reason FROM tracedock.quarantine
               WHERE until IS NULL OR $__timeFilter(until) ORDER BY until DESC, device""",
            width=12,
        ),
    ]
    return dashboard("devices", "Devices", [PROJECT, BRANCH, SCENARIO, model, METRIC], panels)


def pipeline() -> Json:
    time = "$__timeGroupAlias(finished_at, $__interval)"
    project = run_label("project", "tracedock.upload WHERE $__timeFilter(finished_at)")
    uploads = "FROM tracedock.upload WHERE $__timeFilter(finished_at) AND project = @project"
    loads = """FROM tracedock.upload u, LATERAL (SELECT * FROM tracedock.trace
    WHERE trace_id = u.trace_id OFFSET 0) AS t
               WHERE $__timeFilter(finished_at) AND project = @project AND status = 'loaded'"""
    delay = "WITHIN GROUP (ORDER BY date_part('epoch', finished_at - uploaded_at))"
    panels = [
        series(
            "Uploads",
            "By outcome.",
            f"SELECT {time}, status AS metric, count(*) AS value {uploads} GROUP BY 1, 2 ORDER BY 1",
            unit="short",
            style="bars",
        ),
        series(
            "From upload to outcome",
            "Queueing included. An upload that is still in Kafka is not counted yet.",
            f"""SELECT {time}, percentile_cont(0.5) {delay} AS median, percentile_cont(0.95) {delay} AS p95
                {uploads} GROUP BY 1 ORDER BY 1""",
            unit="s",
        ),
        series(
            "Bytes loaded",
            "The sizes of the files as given.",
            f"SELECT {time}, sum(size) AS bytes {uploads} AND status = 'loaded' GROUP BY 1 ORDER BY 1",
            unit="bytes",
            style="bars",
        ),
        series(
            "Incomplete recordings",
            "Loaded traces that lost events on the device, or whose recorder was killed.",
            f"""SELECT {time}, count(*) FILTER (WHERE lost_events > 0) AS lost_events,
                count(*) FILTER (WHERE unfinished) AS unfinished {loads} GROUP BY 1 ORDER BY 1""",
            unit="short",
            style="bars",
        ),
        series(
            "Rejections",
            "By error code.",
            f"""SELECT {time}, error_code AS metric, count(*) AS value {uploads} AND status = 'rejected'
                GROUP BY 1, 2 ORDER BY 1""",
            unit="short",
            style="bars",
        ),
        table(
            "Latest rejections",
            "The newest 200 that nobody has dismissed.",
            f"""SELECT finished_at, error_code, error_message, source, device, build, upload_id
                {uploads} AND status = 'rejected' AND dismissed_at IS NULL ORDER BY finished_at DESC LIMIT 200""",
            width=12,
        ),
        table(
            "Latest traces",
            "The newest 200.",
            f"""SELECT finished_at, t.trace_id::text AS trace, build, scenario, device, format, t.size, events,
                lost_events, header_digest, {AXIS_END} {loads} ORDER BY finished_at DESC LIMIT 200""",
            units={"size": "bytes"},
            links={"trace": TRACE_LINK},
            page=TRACE_PAGE,
        ),
    ]
    return dashboard(
        "pipeline", "Pipeline health", [project], panels, time={"from": "now-24h", "to": "now"}, refresh="1m"
    )


def alerts() -> Json:
    uploads = "FROM tracedock.upload WHERE $__timeFilter(finished_at)"
    rules = [
        alert(
            "regression",
            "New regression",
            "{{ $labels.project }}: metrics of {{ $labels.scenario }} got worse on {{ $labels.branch }} "
            "in build {{ $labels.build }}.",
            24 * HOUR,
            """SELECT project, branch, scenario, build, count(*) AS value FROM tracedock.change_point
               WHERE $__timeFilter(detected_at) AND verdict = 'regression' AND NOT accepted GROUP BY 1, 2, 3, 4""",
        ),
        alert(
            "slow-device",
            "Device slower than its peers",
            "{{ $labels.device }} is an outlier among {{ $labels.model }} and is not quarantined.",
            HOUR,
            f"SELECT model, device, 1 AS value FROM tracedock.device_rank d WHERE is_outlier AND NOT {QUARANTINED}",
        ),
        alert(
            "rejections",
            "Uploads rejected",
            "{{ $labels.project }}: uploads were rejected as {{ $labels.error_code }} in the last hour.",
            HOUR,
            f"""SELECT project, error_code, count(*) AS value {uploads}
                AND status = 'rejected' AND dismissed_at IS NULL GROUP BY 1, 2""",
        ),
        alert(
            "delay",
            "Uploads delayed",
            "{{ $labels.project }}: uploads of the last hour took over 15 minutes to be decided.",
            HOUR,
            f"""SELECT project, count(*) AS value {uploads} AND finished_at - uploaded_at > interval '15 minutes'
                GROUP BY 1""",
        ),
        alert(
            "silence",
            "Nothing loaded",
            "{{ $labels.project }}: no trace was loaded in 26 hours.",
            7 * 24 * HOUR,
            f"""WITH active AS (SELECT project, max(finished_at) AS last_at {uploads} AND status = 'loaded' GROUP BY 1)
                SELECT project, (last_at < $__timeTo()::timestamptz - interval '26 hours')::integer AS value FROM active
                UNION ALL SELECT 'all projects', 1 WHERE NOT EXISTS (TABLE active)""",
        ),
    ]
    group = {"orgId": 1, "name": "tracedock", "folder": "tracedock", "interval": "5m", "rules": rules}
    return {"apiVersion": 1, "groups": [group]}


def main() -> None:
    directory = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent
    files = {f"dashboards/{make.__name__}.json": make() for make in (fleet, builds, trace, devices, pipeline)}
    for name, content in {**files, "provisioning/alerting/tracedock.json": alerts()}.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(json.dumps(content, indent=2) + "\n")


if __name__ == "__main__":
    main()
