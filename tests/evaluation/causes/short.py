"""The cases that CI runs. Their effects are so large that a busy machine cannot hide them."""

from dataclasses import replace

from evaluation.causes.cases import (
    ROOMY_BUDGET,
    Build,
    Case,
    Pairs,
    beside_syncd,
    edited,
    two_model_baseline,
    unchanged,
)

HASHES_EVERY_TAIL = (
    "paths[hash_text(batch[i].path) % SLOTS]++;",
    """for (const char *tail = batch[i].path; *tail; tail++)
        for (const char *rest = tail; *rest && rest < tail + 6; rest++)
            paths[hash_text(rest) % SLOTS]++;""",
)
COUNTS_GRAMS_ON_TABLETS = (
    "void count_agents(int count) {",
    """void count_agents(int count) {
    unsigned gram = 0;
    for (int i = 0; is_tablet && i < 12 * count; i++)
        for (const char *c = batch[i % count].agent; *c; c++)
            agents[gram = (gram * 33 + *c) % 4093]++;""",
)
BLURS_WIDER = ("const int radius = 1;", "const int radius = 9;")
COPIES_WORDS = (
    "append(words, line[start:i])",
    "append(words, string(append(make([]byte, 0, 8*len(line)), line[start:i]...)))",
)


def planted(kind: str, base: Build, function: str, edit: tuple[str, str], renames: Pairs = ()) -> Case:
    candidate = Build(f"{base.program}-{kind.replace(' ', '-')}", base.file, edited(base.source, [edit], renames))
    return Case(kind, "tuning", base, candidate, (function,))


def short_cases() -> list[Case]:
    logstat, imaging, indexer = map(unchanged, ("logstat.c", "imaging.cc", "indexer.go"))
    waiting = replace(logstat, name="logstat-pipe", environment={"PIPE_MS": "1500"})
    tablet = planted("one model", two_model_baseline(logstat), "count_agents", COUNTS_GRAMS_ON_TABLETS)
    return [
        Case("wait", "tuning", logstat, waiting, gate="wall", budget=ROOMY_BUDGET),
        replace(tablet, candidate=beside_syncd(tablet.candidate, 100), budget=ROOMY_BUDGET),
        planted("rename beside", imaging, "imaging::Filter::Blur", BLURS_WIDER, [("Sample", "Interpolate")]),
        planted("allocation", indexer, "main.(*index).tokenize", COPIES_WORDS),
        planted("helper called more", logstat, "count_paths", HASHES_EVERY_TAIL),
    ]
