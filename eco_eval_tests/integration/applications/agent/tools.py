"""An MCP server on standard input and output that reads a SQLite index. `python tools.py build` writes that index."""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from mcp.server.mcpserver import MCPServer

HERE = Path(__file__).parent
server = MCPServer("shop", log_level="WARNING")


@server.tool()
def look_up(product: str) -> str:
    """What the shop says about a product."""
    with closing(sqlite3.connect(HERE / "index" / "facts.db")) as index:
        return index.execute("select fact from facts where fact like ?", [f"% {product} %"]).fetchone()[0]


if sys.argv[1:] == ["build"]:
    (HERE / "index").mkdir(exist_ok=True)
    with closing(sqlite3.connect(HERE / "index" / "facts.db")) as index, index:
        index.executescript("drop table if exists facts; create table facts (fact)")
        facts = (HERE / "corpus" / "warranty.md").read_text().splitlines()
        index.executemany("insert into facts values (?)", zip(facts))
else:
    server.run()
