// Run from the repository's root, this covers all of its JavaScript and TypeScript.
import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";
import typescript from "typescript-eslint";

export default defineConfig(
  globalIgnores([".cache/", "**/dist/", "**/testdata/"]),
  js.configs.recommended,
  { ignores: ["internal/console/**"], languageOptions: { globals: globals.node } },
  { files: ["internal/console/**"], languageOptions: { globals: globals.browser } },
  // `fermata init` fills this in.
  { files: ["internal/host/opencode.js"], languageOptions: { globals: { COMMANDS: "readonly" } } },
  {
    files: ["**/*.ts"],
    extends: [typescript.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
  },
);
