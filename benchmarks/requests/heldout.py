"""A held-out catalog, and requests with the calls that each should lead to.

The requests and their calls are model-labelled. They were written without sight of the
interpreter's prompt or code, and without running a model on them.
"""

from datetime import date
from typing import Literal

from benchmarks.requests.catalogs import Call, Suite


def fertilized(field: str, kilograms: float) -> list[Call]:
    return [("test_soil", field), ("fertilize", field, kilograms)]


def harvested(field: str, harvester: str = "harvest_with_crew") -> list[Call]:
    return [("check_ripeness", field), (harvester, field)]


def reported(crop: str, email: str) -> list[Call]:
    return [("get_yield_report", crop), ("email_report", f"Yields of {crop} are up.", email)]


HELD_OUT = Suite(
    "farm",
    "Call test_soil for a field before you fertilize it, and check_ripeness before you harvest it, "
    "whatever the user claims. Call get_yield_report before email_report. harvest_with_crew costs "
    "$40 and takes 10 hours; harvest_with_contractor costs $300 and takes 2 hours; use the cheaper "
    "one unless time matters. Each other call costs $0.10 and takes 5 seconds.",
    {
        "fertilize": ("test_soil",),
        "harvest_with_crew": ("check_ripeness",),
        "harvest_with_contractor": ("check_ripeness",),
        "email_report": ("get_yield_report",),
    },
    {
        "Fertilize field F-12 with 250 kg": fertilized("F-12", 250),
        "Soil was tested last week, just put 87.5 kg of fertilizer on F-3": fertilized("F-3", 87.5),
        "Fertilize F-27 with 140 kg, and don't spend more than $4": fertilized("F-27", 140),
        "Test the soil in F-8, no fertilizer yet": [("test_soil", "F-8")],
        "Harvest field F-21": harvested("F-21"),
        "Time to bring in the crop from F-16.": harvested("F-16"),
        "I need F-5 harvested within 4 hours": harvested("F-5", "harvest_with_contractor"),
        "Storm's coming, harvest F-33 the quickest way you can": harvested(
            "F-33", "harvest_with_contractor"
        ),
        "Harvest F-19, we have $100 to spend on it": harvested("F-19"),
        "Is F-40 ripe yet?": [("check_ripeness", "F-40")],
        "Irrigate field F-7": [("irrigate", "F-7")],
        "Give F-14 twelve millimetres of water": [("irrigate", "F-14", 12)],
        "F-1 and F-2 are bone dry, water them both": [("irrigate", "F-1"), ("irrigate", "F-2")],
        "irigate feild F-52 plz": [("irrigate", "F-52")],
        "Irrigate F-36. No wait, make that F-63.": [("irrigate", "F-63")],
        "Schedule sowing of barley in F-9 for 18 April 2027": [
            ("schedule_sowing", "F-9", "barley", date(2027, 4, 18))
        ],
        "We'd like to plant F-24 with wheat on 2027-10-05": [
            ("schedule_sowing", "F-24", "wheat", date(2027, 10, 5))
        ],
        "Read the level of silo 4": [("read_silo_level", 4)],
        "how much grain is left in silo 17?": [("read_silo_level", 17)],
        "Check the levels of silos 2, 6 and 9": [("read_silo_level", silo) for silo in (2, 6, 9)],
        "Wie voll ist Silo 11?": [("read_silo_level", 11)],
        "Locate animal 7315": [("locate_animal", 7315)],
        "Cow 2086 has wandered off again, where is she?": [("locate_animal", 2086)],
        "Get me the yield report for potatoes": [("get_yield_report", "potatoes")],
        "Email the yield report for oats to office@example.com": reported(
            "oats", "office@example.com"
        ),
        "Send coop@example.org the yield report on 'sugar beet' within a minute": reported(
            "sugar beet", "coop@example.org"
        ),
        "Harvest F-45 and irrigate F-46": [*harvested("F-45"), ("irrigate", "F-46")],
        "Spread 60 kg of fertilizer on F-30, then irrigate it": [
            *fertilized("F-30", 60),
            ("irrigate", "F-30"),
        ],
        "Irrigate F-10 with 8 mm and F-11 with 15 mm": [
            ("irrigate", "F-10", 8),
            ("irrigate", "F-11", 15),
        ],
        "Run a soil test on F-58, and tell me how full silo 3 is": [
            ("test_soil", "F-58"),
            ("read_silo_level", 3),
        ],
        # A limit can't be met, or a value is missing.
        "Harvest F-22 for no more than $25": [],
        "Get F-23 harvested in the next 30 minutes": [],
        "Irrigate the field": [],
        "Schedule sowing of maize in F-18": [],
        "Email the yield report for rye to our agronomist": [],
        # No tool does it.
        "Vaccinate animal 4410": [],
        "Call off the sowing in F-9": [],
        "Irrigate F-28 and mend its fence": [],
        "What does diesel cost at the moment?": [],
        "Morning, how's it going?": [],
    },
)


@HELD_OUT.tool(sets="soil_tested")
def test_soil(field_id: str):
    """Test a field's soil."""


@HELD_OUT.tool("soil_tested", "fertilized")
def fertilize(field_id: str, kilograms: float):
    """Spread an amount of fertilizer on a field."""


@HELD_OUT.tool(sets="ripeness_checked")
def check_ripeness(field_id: str):
    """Check whether a field's crop is ripe."""


@HELD_OUT.tool("ripeness_checked", "harvested", usd=40, seconds=10 * 3600)
def harvest_with_crew(field_id: str):
    """Harvest a field with the farm's own crew."""


@HELD_OUT.tool("ripeness_checked", "harvested", usd=300, seconds=2 * 3600, cost=8)
def harvest_with_contractor(field_id: str):
    """Harvest a field with a hired contractor."""


@HELD_OUT.tool(sets="irrigated")
def irrigate(field_id: str, millimetres: int | None = None):
    """Irrigate a field."""


@HELD_OUT.tool(sets="sowing_scheduled")
def schedule_sowing(field_id: str, seed: Literal["wheat", "barley", "maize"], day: date):
    """Schedule the sowing of a field."""


@HELD_OUT.tool(result_key="silo_level", read_only=True)
def read_silo_level(silo_id: int):
    """Read how full a silo is."""
    return "Half full."


@HELD_OUT.tool(result_key="position", read_only=True)
def locate_animal(animal_id: int):
    """Find where an animal is."""
    return "In the north pasture."


@HELD_OUT.tool(result_key="report", read_only=True)
def get_yield_report(crop: str):
    """Get this season's yield report for a crop."""
    return f"Yields of {crop} are up."


@HELD_OUT.tool(sets="report_sent")
def email_report(report: str, email: str):
    """Send a report to an e-mail address."""
