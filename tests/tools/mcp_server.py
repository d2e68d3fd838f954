"""A shop's MCP server, which the tests run over stdio."""

from typing import Annotated

from mcp.server.fastmcp import FastMCP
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
