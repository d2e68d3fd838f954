"""A travel agency that keeps its own books."""

from dataclasses import dataclass, field

from langgoap import FIRE_ONCE, GoalSpec, NotPerformed, goapify_tool

THINGS = ["flight", "hotel", "car"]
TRIP = GoalSpec({"told": True})


@dataclass
class Agency:
    """`fails` gives the error of each tool that has one; `log` lists what was done."""

    fails: dict = field(default_factory=lambda: {"pay": NotPerformed("declined")})
    log: list = field(default_factory=list)

    def do(self, name, detail=None):
        if error := self.fails.get(name):
            raise error
        self.log.append((name, detail))

    def booking(self, thing, undo=None, **options):
        def book(city: str) -> dict:
            self.do(f"book_{thing}", city)
            return {"booking_id": f"{thing}-{city}"}

        def cancel(booking_id: str, city: str) -> None:
            assert booking_id.endswith(city)
            self.do(f"cancel_{thing}", booking_id)

        undo = goapify_tool(cancel, name=f"cancel_{thing}", **undo) if undo else cancel
        effects = {thing: True}
        return goapify_tool(book, name=f"book_{thing}", effects=effects, undo=undo, **options)

    def actions(self, **options):
        def pay() -> None:
            self.do("pay")

        def email() -> None:
            self.do("email")

        booked = dict.fromkeys(THINGS, True)
        return [
            *(self.booking(it, **options) for it in THINGS),
            goapify_tool(pay, preconditions=booked, effects={"paid": True}, qos=FIRE_ONCE),
            goapify_tool(email, preconditions={"paid": True}, effects={"told": True}),
        ]

    @property
    def cancelled(self):
        return [detail for name, detail in self.log if name.startswith("cancel")]
