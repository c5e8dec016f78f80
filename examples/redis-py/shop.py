"""Search, a unique index, a traversal and a rule, through an unmodified redis-py."""

import os
from typing import Any

import redis

url = os.environ.get("MERCATOR_URL", "redis://127.0.0.1:6379")
# With RESP3, a reply that is a map arrives as a dict.
client = redis.Redis.from_url(url, protocol=3, decode_responses=True)


def call(*arguments: str | int) -> Any:
    return client.execute_command(*arguments)  # type: ignore[no-untyped-call]


# Definitions last, so an application makes them once.
if "shop_email" not in call("IDX.LIST"):
    schema = ["SCHEMA", "email", "STRING", "NOCASE"]
    call("IDX.CREATE", "shop_email", "TYPE", "HASH", "PREFIX", "shop:user:", "UNIQUE", *schema)
call("G.LINK", "placed_by", "FROM", "shop:order:", "FIELD", "customer", "TO", "shop:user:")
call("RULE.SET", "shop_hold", "total > 500 & out(placed_by).has(blocked,1)")

# Writes are ordinary.
client.hset("shop:user:1", mapping={"name": "Zoë", "email": "zoe@example.org", "blocked": 0})
client.hset("shop:order:1", mapping={"customer": 1, "total": 640, "note": "Crème brûlée for twelve"})
client.hset("shop:order:2", mapping={"customer": 1, "total": 12, "note": "One crème caramel"})

# What people type goes in as a parameter, where nothing in it is an operator.
typed = "creme (*"
query = "@note:$typed & $bucket = shop"
page = call("RXQUERY", query, "PARAMS", 1, "typed", typed, "SORTBY", "total", "RETURN", 1, "note", "WITHCOUNT")
print(f"{page['total']} orders match")
for result in page["results"]:
    print(f"{result['key']}: {result['fields']['note']}")

try:
    client.hset("shop:user:2", "email", "ZOE@example.org")
except redis.ResponseError as error:
    print(f"Refused: {error}")

[spent] = call("RXQUERY", "g.V($user).in(placed_by).values(total).sum()", "PARAMS", 1, "user", "shop:user:1")
print(f"Zoë has spent {spent}")

client.hset("shop:user:1", "blocked", 1)
print("On hold:", *call("SMEMBERS", "^rule:shop_hold"))
