import js from "@eslint/js";
import stylistic from "@stylistic/eslint-plugin";
import globals from "globals";

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: { ...globals.browser, ...globals.node } },
    plugins: { stylistic },
    rules: {
      "eqeqeq": "error",
      "prefer-const": "error",
      "no-eval": "error",
      // Text from a trace must never be taken for markup.
      "no-restricted-properties": ["error", ...[
        "innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property }))],
      "stylistic/max-len": ["error", 120],
      "stylistic/semi": "error",
    },
  },
];
