"""Run CP-SAT so that Ctrl-C stops it. Importing this loads OR-Tools."""

from concurrent.futures import ThreadPoolExecutor, wait
from threading import current_thread, main_thread

from ortools.sat.python import cp_model

_BRIEF = 0.1
"""A solve of up to this many deterministic seconds is not worth a thread."""


def new_solver() -> cp_model.CpSolver:
    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1  # One worker is deterministic.
    solver.parameters.catch_sigint_signal = False  # It would swallow the interrupt.
    return solver


def solve(solver: cp_model.CpSolver, model: cp_model.CpModel) -> cp_model.CpSolverStatus:
    """Python handles signals in its main thread, and only between calls. So that thread waits."""
    if current_thread() is not main_thread() or solver.parameters.max_deterministic_time <= _BRIEF:
        return solver.solve(model)
    with ThreadPoolExecutor(1) as pool:
        solving = pool.submit(solver.solve, model)
        try:
            return solving.result()
        finally:
            while not solving.done():  # A search that has yet to begin can't be stopped.
                solver.stop_search()
                wait([solving], timeout=0.05)
