// Uses the door as an application would. The one DELETE is held, and is to be rejected.
const { Pool } = require("pg");

async function main() {
  const pool = new Pool({ connectionString: process.argv[2], max: 2 });
  await pool.query("CREATE TABLE made (id int, note text)");
  const insert = (...values) => pool.query({ name: "add", text: "INSERT INTO made VALUES ($1, $2)", values });
  await Promise.all([insert(1, "a"), insert(2, "it's"), insert(3, "copied")]);
  console.log((await pool.query("SELECT note FROM made WHERE id > $1 ORDER BY id", [1])).rows.map((row) => row.note).join());
  await pool.query("DELETE FROM made").catch((refusal) => console.log(refusal.code, refusal.message));
  console.log((await pool.query("SELECT count(*) FROM made")).rows[0]);
  await pool.end();
}

main();
