"""A result feeds the arguments that its type fits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, TypedDict

import pytest
import typing_extensions
from pydantic import BaseModel

from langgoap import DefinitionError, GoalSpec, create_goap_agent, goapify_tool
from langgoap.model.catalog import Catalog


class Account(BaseModel):
    owner: str


class Savings(Account):
    pass


@dataclass
class Card:
    owner: str


class Row(TypedDict):
    owner: str


class Entry(typing_extensions.TypedDict):
    owner: str


class DatedEntry(Entry):
    pass


ADA = Savings(owner="ada")


def pair(returned, wanted, value=None):
    def find() -> returned:
        return value

    def use(it: wanted):
        return it

    return [find, use]


@pytest.mark.parametrize(
    ("returned", "wanted", "value"),
    [
        (Savings, Account, ADA),
        (Account | None, Account, ADA),
        (Account, Account | None, ADA),
        (Account | Card, Account | Card | str, ADA),
        (Annotated[Account, "a note"], Account, ADA),
        (list[Savings], list[Account], [ADA]),
        (list[Account] | None, Sequence[Account], [ADA]),
        (Card, Card, Card("ada")),
        (Row, Row, {"owner": "ada"}),
        (DatedEntry, Entry, {"owner": "ada"}),
    ],
)
def test_g10_a_result_feeds_its_consumer(run, returned, wanted, value):
    tools = pair(returned, wanted, value)
    agent = create_goap_agent(tools, GoalSpec(outputs=["used"]), result_keys={"use": "used"})
    assert run(agent, {"world_state": {}})["world_state"]["used"] == value


@pytest.mark.parametrize(
    ("returned", "wanted"),
    [
        *((Account, Savings), (Account, list[Account]), (list[Account], Account)),
        *((Account | Card, Account), (Account | str, Account), (Account, BaseModel)),
        *((Row, dict), (Card, object), (str, str), (list[str], list[str]), (None, None)),
    ],
)
def test_a_type_that_may_not_fit_or_says_too_little_is_not_linked(returned, wanted):
    assert not Catalog(map(goapify_tool, pair(returned, wanted))).fed_by_type


def find_payee() -> Account:
    return Account(owner="payee")


def transfer(source: Account, target: Account) -> str:
    return f"{source.owner} to {target.owner}"


def test_g9_an_ambiguous_link_is_refused_and_bind_settles_it(run):
    tools, wanted = [find_payee, transfer], GoalSpec(outputs=["sent"])
    options = {"result_keys": {"transfer": "sent"}}
    with pytest.raises(DefinitionError, match=r"'source' and 'target'.*bind="):
        create_goap_agent(tools, wanted, **options)
    agent = create_goap_agent(tools, wanted, bind={"transfer": {"source": "source"}}, **options)
    assert run(agent, {"world_state": {"source": ADA}})["world_state"]["sent"] == "ada to payee"


def test_one_key_that_is_wanted_as_two_types_is_refused():
    def pay(it: Card): ...

    with pytest.raises(DefinitionError, match=r"'pay' takes another type.*bind="):
        create_goap_agent([*pair(Account, Account), pay], GoalSpec({"done": True}))


def test_a_tool_that_combines_two_of_a_type_feeds_neither():
    def merge(old: Account, new: Account) -> Account: ...

    def close(account: Account): ...

    assert Catalog(map(goapify_tool, [merge, close])).fed_by_type == {"merge": ["account"]}
