// The real server, for the tests of one file. Each test is an agent of its own.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { after } from "node:test";
import { Fermata } from "@fermata-gate/sdk";

const adminToken = "an-admin-token-for-the-sdk-tests-only";
const home = mkdtempSync(join(tmpdir(), "fermata-"));
const binary = process.env.FERMATA_BIN ?? join(home, "fermata");
if (!process.env.FERMATA_BIN) execFileSync("go", ["build", "-o", binary, "../../cmd/fermata"]);

let child;
let url = "http://127.0.0.1:0";

export async function start() {
  const env = { HOME: home, FERMATA_ADMIN_TOKEN: adminToken };
  child = spawn(binary, ["serve", "--quiet", "--listen", new URL(url).host], { env, stdio: ["ignore", "pipe", "inherit"] });
  [url] = /http:\/\/[\d.:]+/.exec(await once(child.stdout, "data"));
  child.stdout.unref();
  child.unref();
}

export async function crash() {
  child.ref();
  child.kill("SIGKILL");
  await once(child, "exit");
}

await start();
after(() => crash().then(() => rmSync(home, { recursive: true })));

export async function eventually(look) {
  for (let i = 0; i < 3000; i++, await sleep(20)) {
    const found = await look();
    if (found) return found;
  }
  throw new Error(`never true: ${look}`);
}

export async function newAgent(settings) {
  const admin = new Fermata({ url, token: adminToken });
  const name = `agent-${crypto.randomUUID().slice(0, 8)}`;
  const { token } = await admin.send("POST", "/v1/principals", { name, role: "agent" });
  const requests = async (state) => (await admin.send("GET", `/v1/requests?agent=${name}${state ? `&state=${state}` : ""}`)).items;
  const decide = async (decision = "approve", more = {}, which = () => true) => {
    const { id } = await eventually(async () => (await requests("pending")).find(which));
    return admin.send("POST", `/v1/requests/${id}/decision`, { decision, revision: 1, ...more });
  };
  return { gate: new Fermata({ url, token, ...settings }), admin, requests, decide, env: { FERMATA_URL: url, FERMATA_TOKEN: token } };
}
