// Written by `fermata init opencode`, which replaces any change made here.
// @ts-check
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, isAbsolute, join, win32 } from "node:path";

/**
 * @typedef {Record<string, unknown>} Args
 * @typedef {{cwd: string, session_id: string, tool_use_id: string, tool_name: string, tool_input: Args}} Call
 * @typedef {{verdict: "pass" | "approve" | "block", message?: string, args?: Args}} Answer
 */

/** @type {{before: string[], prompt: string[], after: string[]}} */
const commands = COMMANDS;

/**
 * The user's last request in each session, for the approver.
 * @type {Map<string, string>}
 */
const requests = new Map();

/**
 * Returns where the program is on this machine. A dev container may share this
 * file, even with Windows, and have the program elsewhere on its PATH. Only full
 * paths count, since a relative one would run a file of the agent's project.
 * @param {string} installed
 */
function locate(installed) {
  const name = win32.basename(installed).replace(/\.exe$/i, "") + (process.platform === "win32" ? ".exe" : "");
  const onPath = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, name));
  return [installed, ...onPath].find((path) => isAbsolute(path) && existsSync(path));
}

/** @type {Answer} */
const unchecked = { verdict: "block", message: "Fermata could not check this call, so it was not run. Tell the user." };

/**
 * Runs the hook. Whatever goes wrong, the answer is a block.
 * @param {keyof typeof commands} event
 * @param {Call & {tool_response?: unknown, failed?: boolean}} payload
 * @returns {Promise<Answer>}
 */
function ask(event, payload) {
  const [installed, ...args] = commands[event];
  const program = locate(installed);
  return new Promise((resolve) => {
    if (!program) return resolve(unchecked);
    const child = execFile(program, args, { maxBuffer: 64 << 20 }, (error, stdout) => {
      try {
        const answer = JSON.parse(stdout);
        if (answer.verdict === "block" || (!error && ["pass", "approve"].includes(answer.verdict))) {
          return resolve(answer);
        }
      } catch {
        // No answer came: the same as a wrong one.
      }
      resolve(unchecked);
    });
    child.stdin?.on("error", () => {}); // the callback above reports it
    child.stdin?.end(JSON.stringify({ hook_event_name: event, user_request: requests.get(payload.session_id), ...payload }));
  });
}

/**
 * Throws unless the call may run. Edits are made in place, since the first
 * generation ignores a new object and would run the original.
 * @param {Call} call
 */
async function before(call) {
  const answer = await ask("before", call);
  if (answer.verdict === "block") throw new Error(answer.message);
  if (answer.args) {
    for (const name of Object.keys(call.tool_input)) delete call.tool_input[name];
    Object.assign(call.tool_input, answer.args);
  }
}

/**
 * Reports a result, and returns the note that the model should get with it.
 * @param {Call} call
 * @param {unknown} output
 * @param {boolean} failed
 * @returns {Promise<string | undefined>}
 */
async function after(call, output, failed) {
  const answer = await ask("after", { ...call, tool_response: output, failed });
  return answer.verdict === "pass" ? answer.message : undefined;
}

export default {
  id: "fermata",

  /**
   * OpenCode 1.
   * @param {{directory: string}} context
   */
  async server({ directory }) {
    /** @type {(input: any, args: Args) => Call} */
    const call = (input, args) => ({
      cwd: directory, session_id: input.sessionID, tool_use_id: input.callID, tool_name: input.tool, tool_input: args,
    });
    /** @type {Record<string, (input: any, output: any) => Promise<void>>} */
    const hooks = {
      "chat.message": async (input, output) => {
        const typed = output.parts.filter((/** @type {any} */ part) => part.type === "text" && !part.synthetic);
        requests.set(input.sessionID, typed.map((/** @type {any} */ part) => part.text).join("\n"));
      },
      "tool.execute.before": (input, output) => before(call(input, output.args)),
      "tool.execute.after": async (input, output) => {
        const failed = Boolean(output?.metadata?.exit || output?.isError);
        const note = await after(call(input, input.args), output?.output ?? output?.content, failed);
        if (note && Array.isArray(output.content)) output.content.push({ type: "text", text: note });
        else if (note) output.output += "\n\n" + note;
      },
    };
    return hooks;
  },

  /**
   * OpenCode 2.
   * @param {any} context
   */
  async setup(context) {
    /** @type {(event: any) => Call} */
    const call = (event) => ({
      cwd: context.location.directory, session_id: event.sessionID, tool_use_id: event.id, tool_name: event.tool, tool_input: event.input,
    });
    // A permission check names its call only by id. The calls inside a script
    // share the script's id, so a check is answered only if one call fits.
    /** @type {Map<string, Call[]>} */
    const running = new Map();
    /** @type {WeakSet<Call>} */
    const approved = new WeakSet();

    await context.tool.hook("execute.before", async (/** @type {any} */ event) => {
      await before(call(event));
      if (event.tool !== "execute") running.set(event.id, [...(running.get(event.id) ?? []), call(event)]);
    });
    await context.permission.hook("evaluate", async (/** @type {any} */ event) => {
      const calls = running.get(event.source?.id);
      if (event.effect !== "ask" || calls?.length !== 1) return;
      // One call can be checked several times: for its folder, then for itself.
      if (!approved.has(calls[0])) {
        const answer = await ask("prompt", calls[0]);
        if (answer.verdict === "block") Object.assign(event, { effect: "deny", message: answer.message });
        if (answer.verdict !== "approve") return;
        approved.add(calls[0]);
      }
      event.effect = "allow";
    });
    await context.tool.hook("execute.after", async (/** @type {any} */ event) => {
      if (running.get(event.id)?.length === 1 || event.tool === "execute") running.delete(event.id);
      const failed = event.status !== "completed" || Boolean(event.result?.output?.exit);
      const note = await after(call(event), event.result?.content ?? event.error, failed);
      if (note && Array.isArray(event.result?.content)) {
        event.result = { ...event.result, content: [...event.result.content, { type: "text", text: note }] };
      }
    });
    // Last, so that the gate is in place even where this hook is unknown.
    await context.session.hook("prompt", (/** @type {any} */ event) => {
      requests.set(event.sessionID, event.prompt?.text);
    });
  },
};
