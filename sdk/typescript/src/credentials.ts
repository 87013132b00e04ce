import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { FermataError } from "./errors.js";

/** Fills in what is missing from the environment, then from what `fermata serve` saved. */
export function credentials(givenURL?: string, givenToken?: string): { url: string; token: string } {
  let url = (givenURL ?? process.env.FERMATA_URL ?? "").trim().replace(/\/+$/, "");
  let token = (givenToken ?? process.env.FERMATA_TOKEN ?? "").trim();
  const saved = url && token ? {} : readSaved();
  if (!url || url === saved.url) token ||= saved.agent_token ?? ""; // that token is for no other gate to see
  url ||= saved.url ?? "http://127.0.0.1:7420";
  if (!token) throw new FermataError("no gate is set up: run `fermata serve`, or set FERMATA_URL and FERMATA_TOKEN");
  if (/[^ -~]/.test(token)) throw new FermataError("the token contains a line break or another character that no token has");
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) {
    throw new FermataError(`the gate's address "${url}" is not an http:// or https:// URL`);
  }
  return { url, token };
}

function readSaved(): { url?: string; agent_token?: string } {
  const folders: Record<string, string | undefined> = {
    win32: process.env.APPDATA,
    darwin: join(homedir(), "Library", "Application Support"),
  };
  const folder = folders[process.platform] || process.env.XDG_CONFIG_HOME || join(homedir(), ".config");
  const path = join(folder, "fermata", "credentials.json");
  try {
    return existsSync(path) ? (JSON.parse(new TextDecoder().decode(readFileSync(path))) as object) : {};
  } catch (cause) {
    throw new FermataError(`${path} cannot be read as JSON`, { cause });
  }
}
