"""A shop's MCP server, which the tests run over stdio."""

import json
from typing import Annotated

from mcp.server.fastmcp import FastMCP, Image
from pydantic import BaseModel, Field

server = FastMCP("shop", log_level="ERROR")


class Verdict(BaseModel):
    is_fraud: bool
    approved: bool = True


class Outcome(BaseModel):
    result: str


@server.tool()
def price(order_id: Annotated[int, Field(gt=0, description="The order")], tax: float = 0) -> float:
    return order_id + tax


@server.tool()
def check(order_id: int) -> Verdict:
    return Verdict(is_fraud=order_id == 13)


@server.tool()
def check_untyped(order_id: int):
    return {"is_fraud": order_id == 13}


@server.tool()
def check_as_text(order_id: int) -> str:
    return json.dumps({"is_fraud": order_id == 13})


@server.tool()
def check_with_a_note(order_id: int):
    return ["Checked just now.", {"is_fraud": order_id == 13}]


@server.tool()
def check_with_a_chart(order_id: int):
    return [{"is_fraud": order_id == 13}, Image(data=b"chart", format="png")]


@server.tool()
def check_with_more_data(order_id: int):
    return [{"took_ms": 3}, {"is_fraud": order_id == 13}]


@server.tool()
def is_fraud(order_id: int):
    return order_id == 13


@server.tool()
def rows(count: int):
    return [{"id": number} for number in range(count)]


@server.tool()
def typed_rows(count: int) -> list[dict]:
    return [{"id": number, "error": "late"} for number in range(count)]


@server.tool()
def numbers():
    return [1, 2.5]


@server.tool()
def search() -> str:
    return json.dumps({"error": "the index is down"})


@server.tool()
def deploy(config: str = "prod", callbacks: str = "prod", run_manager: str = "prod") -> str:
    return f"{config} {callbacks} {run_manager}"


@server.tool()
def launch(runtime: str = "python") -> str:
    return runtime


@server.tool()
def settle() -> Outcome:
    return Outcome(result="declined")


@server.tool()
def receipt(total: float):
    return f"Paid {total}"


@server.tool()
def broken() -> str:
    raise RuntimeError("the till is jammed")


if __name__ == "__main__":
    server.run()
