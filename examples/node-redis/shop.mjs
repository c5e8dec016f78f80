// Search, a unique index, a traversal and a rule, through an unmodified node-redis.

import { createClient, ErrorReply } from "redis";

/** @typedef {{total: number, results: {key: string, fields: Record<string, string>}[]}} Page */

// With RESP3, a reply that is a map arrives as an object.
const client = createClient({ url: process.env.MERCATOR_URL ?? "redis://127.0.0.1:6379", RESP: 3 });
await client.connect();

/** @type {<Reply>(...parts: string[]) => Promise<Reply>} */
const call = (...parts) => client.sendCommand(parts);

// Definitions last, so an application makes them once.
/** @type {string[]} */
const indexes = await call("IDX.LIST");
if (!indexes.includes("shop_email")) {
  const schema = ["SCHEMA", "email", "STRING", "NOCASE"];
  await call("IDX.CREATE", "shop_email", "TYPE", "HASH", "PREFIX", "shop:user:", "UNIQUE", ...schema);
}
await call("G.LINK", "placed_by", "FROM", "shop:order:", "FIELD", "customer", "TO", "shop:user:");
await call("RULE.SET", "shop_hold", "total > 500 & out(placed_by).has(blocked,1)");

// Writes are ordinary.
await client.hSet("shop:user:1", { name: "Zoë", email: "zoe@example.org", blocked: 0 });
await client.hSet("shop:order:1", { customer: 1, total: 640, note: "Crème brûlée for twelve" });
await client.hSet("shop:order:2", { customer: 1, total: 12, note: "One crème caramel" });

// What people type goes in as a parameter, where nothing in it is an operator.
const typed = "creme (*";
const query = "@note:$typed & $bucket = shop";
/** @type {Page} */
const page = await call("RXQUERY", query, "PARAMS", "1", "typed", typed, "SORTBY", "total", "RETURN", "1", "note", "WITHCOUNT");
console.log(`${page.total} orders match`);
for (const { key, fields } of page.results) {
  console.log(`${key}: ${fields.note}`);
}

try {
  await client.hSet("shop:user:2", "email", "ZOE@example.org");
} catch (error) {
  if (!(error instanceof ErrorReply)) throw error;
  console.log(`Refused: ${error.message}`);
}

/** @type {number[]} */
const [spent] = await call("RXQUERY", "g.V($user).in(placed_by).values(total).sum()", "PARAMS", "1", "user", "shop:user:1");
console.log(`Zoë has spent ${spent}`);

await client.hSet("shop:user:1", "blocked", 1);
console.log("On hold:", ...(await client.sMembers("^rule:shop_hold")));
await client.close();
