// Run from the repository's root, this covers all of its JavaScript and TypeScript.
import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";
import typescript from "typescript-eslint";

const base = "internal/server/console/static/base.js";

export default defineConfig(
  globalIgnores([".cache/", "**/dist/", "**/testdata/"]),
  js.configs.recommended,
  { ignores: ["internal/server/console/**"], languageOptions: { globals: globals.node } },
  { files: ["internal/server/console/**"], languageOptions: { sourceType: "script", globals: globals.browser } },
  // The console's scripts share what base.js declares.
  { files: [base], rules: { "no-unused-vars": ["error", { vars: "local" }] } },
  {
    files: ["internal/server/console/static/*.js"],
    ignores: [base],
    languageOptions: { globals: { $: "readonly", $$: "readonly", app: "readonly", on: "readonly", afterRender: "readonly", isTextField: "readonly", nameOf: "readonly", parsePage: "readonly", reload: "readonly", prefer: "readonly" } },
  },
  // `fermata init` fills this in.
  { files: ["internal/agent/host/opencode.js"], languageOptions: { globals: { COMMANDS: "readonly" } } },
  {
    files: ["**/*.ts"],
    extends: [typescript.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
  },
);
