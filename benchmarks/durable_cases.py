"""DBOS's side of `durable.py`. It runs in DBOS's own environment, with its default settings."""

import sys
import time

from dbos import DBOS


@DBOS.step()
def step(i):
    return {f"f{i + 1}": True}


@DBOS.workflow()
def chain(steps):
    return [step(i) for i in range(steps)][-1]


if __name__ == "__main__":
    DBOS(config={"name": "chain", "system_database_url": sys.argv[1], "log_level": "ERROR"})
    DBOS.launch()
    for line in sys.stdin:
        began = time.perf_counter()
        assert chain(int(line)) == {f"f{int(line)}": True}
        print((time.perf_counter() - began) / int(line), flush=True)
    DBOS.destroy()
