"""The refund desk as an MCP server, which the tests run over stdio."""

from mcp.server.fastmcp import FastMCP
from pydantic import BaseModel

server = FastMCP("desk", log_level="ERROR")


class Account(BaseModel):
    iban: str


@server.tool()
def check_fraud(order_id: int):
    """Check an order for fraud."""
    return {"is_fraud": order_id == 666}


@server.tool()
def refund(order_id: int, account: Account) -> str:
    """Refund an order."""
    return f"{order_id} to {account.iban}"


if __name__ == "__main__":
    server.run()
