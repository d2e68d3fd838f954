"""Publish an article the cheapest way, and plan again when a tool fails. Needs no API key."""

from langchain_core.tools import tool

from langgoap import GoalSpec, create_goap_agent


@tool
def research_topic(topic: str) -> str:
    """Collect notes on a topic."""
    return f"Three facts about {topic}"


@tool
def write_article_fast(brief: str) -> str:
    """Write a draft with the cheap model, which is down today."""
    raise RuntimeError("429 Too Many Requests")


@tool
def write_article_premium(brief: str) -> str:
    """Write a draft with the expensive model."""
    return f"{brief}, well told"


@tool
def publish_article(draft: str) -> str:
    """Publish a draft, and return its address."""
    return "https://example.com/" + draft.lower().replace(",", "").replace(" ", "-")


# No order is given: it follows from what each tool takes, and where its result is stored.
agent = create_goap_agent(
    [research_topic, write_article_fast, write_article_premium, publish_article],
    GoalSpec(outputs=["url"]),
    costs={"write_article_premium": 5},
    result_keys={
        "research_topic": "brief",
        "write_article_fast": "draft",
        "write_article_premium": "draft",
        "publish_article": "url",
    },
)


def show(event: dict) -> None:
    match event:
        case {"type": "goap_plan", "action_names": names, "total_cost": cost}:
            print(f"\nPlan (cost {cost:g}): {' -> '.join(names)}")
        case {"type": "goap_replan", "reason": reason}:
            print(f"Replanned, because {reason}")
        case {"type": "goap_action_end", "success": True}:
            print(f"  ok      {event['action']}")
        case {"type": "goap_action_end"}:
            print(f"  FAILED  {event['action']}: {event['error']}")


if __name__ == "__main__":
    print("Goal: a published article about owls")
    start = {"world_state": {"topic": "owls"}}
    for mode, chunk in agent.stream(start, stream_mode=["custom", "values"]):
        if mode == "custom":
            show(chunk)
        else:
            result = chunk
    print(f"\n{result['status']}: {result['world_state']['url']}")
