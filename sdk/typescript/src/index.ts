/** Hold an AI agent's risky tool calls until a person decides. */
export { Fermata, type Settings } from "./client.js";
export { withDetails } from "./details.js";
export { FermataError, NotRun, Pending, Problem, Refused, Unreachable, Unreported } from "./errors.js";
export { parse, stringify } from "./json.js";
export type { Edits, Review, ReviewFields, ReviewItem, Reviews } from "./reviews.js";
export { forModel } from "./run.js";
export type * from "./types.js";
