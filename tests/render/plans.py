from datetime import timedelta

from langgoap import ActionSpec, ConstraintSpec, GoalSpec, Plan, Subgoal, plan

ODD_NAMES = [
    *["end", 'a"b', "x; y", "a:b, c", "<b>", "#1", "%% c", "日本語", "[red]", "two\nlines"],
    *["__init__", "**bold**", "`code`", "$$x$$", "fa:fa-user", "&amp;", "#35;", "a\\", "\\N"],
    *["direction LR", "title x", "section y", "click s1", "1. one", "- item", "2024-01-01"],
    *["%%{init: {}}%%", "style a:#f;", "www.example.com", "</text>", "a --> b", "\x1b[2J\x9b"],
]


def chain(names):
    return Plan([ActionSpec(name) for name in names], len(names))


def branching(timed=True):
    def step(name, needs, seconds):
        duration = timedelta(seconds=seconds) if timed else None
        return ActionSpec(name, dict.fromkeys(needs, True), {name: True}, duration=duration)

    actions = [
        step("fetch", [], 2),
        step("summarize", ["fetch"], 5),
        step("translate", ["fetch"], 3),
        step("proofread", ["translate"], 1),
        step("publish", ["summarize", "proofread"], 1),
    ]
    return plan({}, GoalSpec({"publish": True}), actions)


def listed(items, name="pages", resource="usd", cap=10_000):
    """Two steps for each item, and one that takes all their values."""
    actions = [
        ActionSpec("search", outputs=["hits"]),
        ActionSpec("fetch", inputs={"url": str}, outputs=["page"], resources={resource: 1}),
        ActionSpec("digest", inputs={"page": str}, outputs=["note"]),
        ActionSpec("write", inputs={name: list}, outputs=["report"]),
    ]
    pages = Subgoal(name, outputs=["note"], for_each={"url": items}, optional=True)
    caps = [ConstraintSpec(resource, max=cap)]
    return plan({}, GoalSpec(outputs=["report"], subgoals=[pages], constraints=caps), actions)
