// Runs each statement of a JSON array on standard input, and prints an array with the rows of each.
import { readFileSync } from "node:fs";
import { DuckDBInstance } from "@duckdb/node-api";

const instance = await DuckDBInstance.create(":memory:", { autoinstall_known_extensions: "false" });
const connection = await instance.connect();
const results = [];
for (const statement of JSON.parse(readFileSync(0, "utf8"))) {
  // DuckDB makes the JSON itself, since JavaScript would round 64-bit numbers.
  const reader = await connection.runAndReadAll(`SELECT to_json(r) FROM (${statement}) r`);
  results.push(`[${reader.getRows().join(",")}]`);
}
console.log(`[${results.join(",")}]`);
