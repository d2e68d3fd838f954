"""Run the named benchmarks, or all of them."""

import argparse
from importlib import import_module
from pathlib import Path

NAMES = (
    "planning",
    "jobshop",
    "runtime",
    "lists",
    "durable",
    "storage",
    "plugins",
    "requests",
    "middleware",
    "airline",
    "strategies",
    "cli",
    "journal",
    "subgoals",
    "nestful",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="name", help=f"any of: {', '.join(NAMES)}")
    parser.add_argument("--tasks", type=Path, help="a folder of tasks; without it, they are made")
    options = parser.parse_args()
    if unknown := sorted(set(options.names) - set(NAMES)):
        parser.error(f"no benchmark is named {unknown[0]!r}; choose from {', '.join(NAMES)}")
    if options.tasks and not options.tasks.is_dir():
        parser.error(f"{options.tasks} is not a folder")
    for name in options.names or NAMES:
        print(f"\n# {name}\n", flush=True)
        import_module(f"benchmarks.{name}").main(options.tasks)


if __name__ == "__main__":
    main()
