"""The sizes past which LangGOAP refuses."""

MAX_ACTIONS = 100_000
MAX_DEPTH = 200  # a recursive walk takes up to three of Python's 1,000 frames for each level
MAX_DIGITS = 4_300  # Python refuses to turn a longer integer into text
TOO_LARGE = 10**MAX_DIGITS
MAX_ITEMS = 1_000  # in a subgoal's list, unless its `max_items` says otherwise
MAX_PLAN_STEPS = 10_000
MAX_REQUEST_CHARS = 100_000
