"""The sizes past which LangGOAP refuses."""

MAX_ACTIONS = 100_000
MAX_PLAN_STEPS = 10_000
MAX_REQUEST_CHARS = 100_000
