"""Seeded tasks in the domains of the International Planning Competitions.

Each domain is written from its rules, with a key for each thing that can be in one place at a time.
The sizes are about those of a competition's second and fourth task.
"""

from collections.abc import Callable, Iterator
from itertools import combinations, pairwise, permutations, product
from random import Random
from typing import Any

from benchmarks.tasks import Task

Facts = dict[str, Any]


class World:
    """One task in the making."""

    def __init__(self, name: str) -> None:
        self.rng, self.actions = Random(name), []
        self.start: Facts = {}
        self.goal: Facts = {}

    def add(self, needs: Facts, gives: Facts, cost: int = 1) -> None:
        name = f"step_{len(self.actions):04}"
        self.actions.append({"name": name, "preconditions": needs, "effects": gives, "cost": cost})

    def swap(self, given: Facts, one: Facts, other: Facts, cost: int = 1) -> None:
        """An action, and the one that undoes it."""
        self.add(given | one, other, cost)
        self.add(given | other, one, cost)

    def things(self, kind: str, count: int, places: Any, *, wanted: bool = False) -> list[str]:
        """Keys that start at random places, and if `wanted`, must end at random places."""
        keys = [f"{kind}{i}" for i in range(count)]
        self.start |= {key: self.rng.choice(places) for key in keys}
        self.goal |= {key: self.rng.choice(places) for key in keys if wanted}
        return keys

    def roads(self, places: int, more: int) -> list[tuple[int, int]]:
        """A random tree, and some more roads."""
        tree = {(self.rng.randrange(it), it) for it in range(1, places)}
        others = sorted(set(combinations(range(places), 2)) - tree)
        return sorted(tree) + self.rng.sample(others, min(more, len(others)))

    def towers(self, blocks: list[str], bases: list[str]) -> Facts:
        """For each block, what it stands on."""
        tops, on = list(bases), {}
        for block in self.rng.sample(blocks, len(blocks)):
            at = self.rng.randrange(len(tops))
            on[block], tops[at] = tops[at], block
        return on


def blocks(world: World, count: int) -> None:
    names = [f"block{i}" for i in range(count)]
    world.start = world.towers(names, ["table"] * 2)
    world.start |= {f"clear {it}": it not in world.start.values() for it in names} | {"free": True}
    world.goal = dict(pairwise(world.rng.sample(names, count)))
    for block, below in product(names, [*names, "table"]):
        if block != below:
            down = {block: below, f"clear {block}": True, "free": True}
            up = {block: "hand", f"clear {block}": False, "free": False}
            bare = {f"clear {below}": True} if below in names else {}
            world.add(down, up | bare)
            world.add({block: "hand"} | bare, down | dict.fromkeys(bare, False))


def depot(world: World, count: int) -> None:
    crates, pallets = [f"crate{i}" for i in range(count)], [f"pallet{i}" for i in range(3)]
    trucks, on = world.things("truck", 2, range(3)), world.towers(crates, pallets)
    world.goal, place = world.towers(crates, pallets), dict(zip(pallets, range(3), strict=True))
    for crate, below in on.items():
        world.start[f"at {crate}"] = place[crate] = place[below]
    world.start |= on | {f"clear {it}": it not in on.values() for it in place}
    world.start |= {f"hoist{it}": True for it in range(3)}
    for truck, (here, there) in product(trucks, combinations(range(3), 2)):
        world.swap({}, {truck: here}, {truck: there})
    for crate, here in product(crates, range(3)):
        held, idle, busy = {crate: here}, {f"hoist{here}": True}, {f"hoist{here}": False}
        for truck in trucks:
            world.add(held | {truck: here}, idle | {crate: truck})
            world.add(idle | {crate: truck, truck: here}, held | busy)
        for below in sorted({*crates, pallets[here]} - {crate}):
            down = idle | {crate: below, f"at {crate}": here, f"clear {crate}": True}
            up = busy | {f"at {crate}": None, f"clear {crate}": False, f"clear {below}": True}
            near = {f"at {below}": here} if below in crates else {}
            world.add(down, held | up)
            world.add(held | near | {f"clear {below}": True}, down | {f"clear {below}": False})


def driverlog(world: World, count: int) -> None:
    trucks = world.things("truck", 2, range(3), wanted=True)
    drivers = world.things("driver", 2, range(3))
    packages = world.things("package", count, range(3), wanted=True)
    world.start |= {f"empty {it}": True for it in trucks}
    world.goal[drivers[0]] = world.rng.randrange(3)
    for driver, path in product(drivers, world.roads(3, 0)):
        for end in path:
            world.swap({}, {driver: end}, {driver: f"path {path}"})
    for truck, here in product(trucks, range(3)):
        for package in packages:
            world.swap({truck: here}, {package: here}, {package: truck})
        for driver in drivers:
            seated = {driver: truck, f"empty {truck}": False}
            world.add({truck: here, driver: here, f"empty {truck}": True}, seated)
            world.add({truck: here, driver: truck}, {driver: here, f"empty {truck}": True})
            world.swap({driver: truck}, {truck: here}, {truck: (here + 1) % 3})


def elevators(world: World, count: int) -> None:
    people = world.things("person", count, range(9), wanted=True)
    for lift, floors, seats, fixed, rate in (
        ("low", range(5), 2, 5, 1),
        ("high", range(4, 9), 2, 5, 1),
        ("fast", range(0, 9, 2), 3, 1, 3),
    ):
        world.start |= {lift: world.rng.choice(floors), f"in {lift}": 0}
        for low, high in combinations(floors, 2):
            world.swap({}, {lift: low}, {lift: high}, fixed + rate * (high - low))
        for person, floor, load in product(people, floors, range(seats)):
            inside = {person: lift, f"in {lift}": load + 1}
            world.swap({lift: floor}, {person: floor, f"in {lift}": load}, inside, 0)


def gripper(world: World, count: int) -> None:
    world.start = {"robot": 0, "left": None, "right": None}
    world.swap({}, {"robot": 0}, {"robot": 1})
    for ball in world.things("ball", count, [0]):
        world.goal[ball] = 1
        for hand, room in product(("left", "right"), range(2)):
            world.add({"robot": room, ball: room, hand: None}, {ball: None, hand: ball})
            world.add({"robot": room, hand: ball}, {ball: room, hand: None})


def logistics(world: World, count: int) -> None:
    routes = {"truck0": (0, 1), "truck1": (2, 3), "plane": (0, 2)}
    packages = world.things("package", count, range(4), wanted=True)
    for vehicle, ends in routes.items():
        world.start[vehicle] = world.rng.choice(ends)
        world.swap({}, {vehicle: ends[0]}, {vehicle: ends[1]})
        for package, here in product(packages, ends):
            world.swap({vehicle: here}, {package: here}, {package: vehicle})


def miconic(world: World, count: int) -> None:
    world.start["lift"] = 0
    for low, high in combinations(range(2 * count), 2):
        world.swap({}, {"lift": low}, {"lift": high})
    for person in range(count):
        here, there = world.rng.sample(range(2 * count), 2)
        inside, served = f"inside{person}", {f"served{person}": True}
        world.goal |= served
        world.add({"lift": here}, {inside: True})
        world.add({"lift": there, inside: True}, served | {inside: False})


def rovers(world: World, count: int) -> None:
    rng, lander = world.rng, world.rng.sample(range(4), 3)
    fleet = world.things("rover", 2, range(4))
    for rover in fleet:
        world.start[f"store {rover}"] = False
        world.add({f"store {rover}": True}, {f"store {rover}": False})
        for here, there in world.roads(4, 0):
            world.swap({}, {rover: here}, {rover: there})
        for here in rng.sample(range(4), 3):
            world.add({rover: here}, {f"calibrated {rover}": True})
    for job in range(count):
        world.goal[f"sent{job}"], world.start[f"sample{job}"] = True, True
        sites = rng.sample(range(4), 1 if job % 3 else 3)
        for rover in rng.sample(fleet, rng.randint(1, 2)):
            data = {f"data{job} {rover}": True}
            uses = {f"calibrated {rover}": True}
            if job % 3:
                uses = {f"store {rover}": False, f"sample{job}": True}
            for here in sites:
                world.add(uses | {rover: here}, data | {key: not it for key, it in uses.items()})
            for here in lander:
                world.add(data | {rover: here}, {f"sent{job}": True})


def satellite(world: World, count: int) -> None:
    rng, directions = world.rng, range(count + 3)
    modes = {target: rng.randrange(3) for target in rng.sample(directions, count)}
    world.goal = {f"image{it}": True for it in modes}
    for number, craft in enumerate(world.things("satellite", 2, directions)):
        world.start[power := f"power {craft}"] = None
        for here, there in combinations(directions, 2):
            world.swap({}, {craft: here}, {craft: there})
        for tool in range(2):
            ready, supported = f"calibrated {craft} {tool}", {number + tool, rng.randrange(3)}
            world.add({power: None}, {power: tool, ready: False})
            world.add({power: tool}, {power: None})
            world.add({power: tool, craft: rng.choice(directions)}, {ready: True})
            for target in (it for it in modes if modes[it] in supported):
                world.add({power: tool, ready: True, craft: target}, {f"image{target}": True})


def scanalyzer(world: World, count: int) -> None:
    world.start = {f"car{it}": it for it in range(2 * count)}
    cars = list(world.start)
    world.goal = world.start | {f"seen {it}": True for it in cars}
    scanned = {(0, count), (world.rng.randrange(count), count + world.rng.randrange(count))}
    for (one, other), belt in product(
        permutations(cars, 2), product(range(count), range(count, 2 * count))
    ):
        needs, gives = {one: belt[0], other: belt[1]}, {one: belt[1], other: belt[0]}
        world.add(needs, gives)
        if belt in scanned:
            world.add(needs, gives | {f"seen {one}": True}, 3)


def tpp(world: World, count: int) -> None:
    trucks = world.things("truck", 2, [0])
    for truck, (here, there) in product(trucks, world.roads(3, 0)):
        world.swap({}, {truck: here}, {truck: there})
    for good in range(count):
        market = world.rng.randint(1, 2)
        sale, ready, stored = (f"{it}{good}" for it in ("sale", "ready", "stored"))
        world.start |= {sale: 1, ready: 0, stored: 0}
        world.goal[stored] = 1
        for truck in trucks:
            world.start[load := f"load{good} {truck}"] = 0
            for here, source, target in (
                (market, sale, ready),
                (market, ready, load),
                (0, load, stored),
            ):
                world.add({truck: here, source: 1, target: 0}, {source: 0, target: 1})


def zenotravel(world: World, count: int) -> None:
    people = world.things("person", count, range(3), wanted=True)
    for plane in world.things("plane", 2, range(3)):
        world.start[fuel := f"fuel {plane}"] = world.rng.randrange(7)
        for person, here in product(people, range(3)):
            world.swap({plane: here}, {person: here}, {person: plane})
        for here, level in product(range(3), range(6)):
            world.add({plane: here, fuel: level}, {fuel: level + 1})
            for there, left in product(range(3), range(max(level - 1, 0), level + 1)):
                world.add({plane: here, fuel: level + 1}, {plane: there, fuel: left})


def nomystery(world: World, count: int) -> None:
    places, tank = count + 1, 6 * count
    world.start |= {"truck": 0, "fuel": tank}
    for package, here in product(
        world.things("package", count, range(places), wanted=True), range(places)
    ):
        world.swap({"truck": here}, {package: here}, {package: "truck"})
    for road in world.roads(places, places // 2):
        burn = world.rng.randint(1, 3)
        for (here, there), fuel in product(permutations(road), range(burn, tank + 1)):
            world.add({"truck": here, "fuel": fuel}, {"truck": there, "fuel": fuel - burn})


def transport(world: World, count: int) -> None:
    places = range(2 * count)
    packages = world.things("package", count, places, wanted=True)
    roads = {road: world.rng.randint(20, 50) for road in world.roads(len(places), count)}
    for truck in world.things("truck", 2, places):
        world.start[room := f"room {truck}"] = 3
        for (here, there), length in roads.items():
            world.swap({}, {truck: here}, {truck: there}, length)
        for package, here, left in product(packages, places, range(3)):
            world.swap({truck: here}, {package: here, room: left + 1}, {package: truck, room: left})


def visitall(world: World, side: int) -> None:
    cells = list(product(range(side), repeat=2))
    world.start = {"robot": str(first := world.rng.choice(cells)), f"seen {first}": True}
    world.goal = {f"seen {it}": True for it in world.rng.sample(cells, len(cells) * 3 // 4)}
    for here, there in permutations(cells, 2):
        if abs(here[0] - there[0]) + abs(here[1] - there[1]) == 1:
            world.add({"robot": str(here)}, {"robot": str(there), f"seen {there}": True})


SIZES: dict[Callable[[World, int], None], tuple[int, int]] = {
    blocks: (5, 7),
    depot: (3, 4),
    driverlog: (3, 5),
    elevators: (2, 3),
    gripper: (5, 7),
    logistics: (4, 6),
    miconic: (3, 6),
    rovers: (3, 6),
    satellite: (4, 6),
    scanalyzer: (2, 3),
    tpp: (3, 5),
    zenotravel: (3, 5),
    nomystery: (3, 5),
    transport: (2, 4),
    visitall: (3, 5),
}


def competition(*seeds: int) -> Iterator[Task]:
    """For each seed, two tasks of each domain."""
    for (domain, sizes), seed in product(SIZES.items(), seeds):
        for size in sizes:
            domain(world := World(name := f"{domain.__name__}-{size}-{seed}"), size)
            yield {"name": name, "start": world.start, "goal": world.goal, "actions": world.actions}
