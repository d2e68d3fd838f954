"""The sizes past which LangGOAP refuses."""

MAX_ACTIONS = 100_000
MAX_ITEMS = 1_000  # in a subgoal's list, unless its `max_items` says otherwise
MAX_PLAN_STEPS = 10_000
MAX_REQUEST_CHARS = 100_000
