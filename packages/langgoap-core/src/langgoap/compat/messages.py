"""Messages that LangChain's and Deep Agents' own middleware writes in another's name."""

from langchain_core.messages import BaseMessage

_SOURCE = "lc_source"


def is_from_a_person(message: BaseMessage) -> bool:
    """A summary, a grader's feedback and a file's image are `HumanMessage`s too."""
    return message.type == "human" and not message.additional_kwargs.get(_SOURCE)


def is_from_a_reviewer(message: BaseMessage) -> bool:
    """Whether `HumanInTheLoopMiddleware` wrote a `ToolMessage`, for a call that was not made."""
    return message.additional_kwargs.get(_SOURCE) == "hitl_interrupt_decision"
