// Paths are from the top of the project, where `npm run lint` runs eslint.

import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "max-len": ["error", 100],
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  {
    files: ["profiler/view/page/*.js"],
    rules: {
      // Names from a profile must never be parsed as markup.
      "no-restricted-properties": [
        "error",
        { property: "innerHTML" },
        { property: "outerHTML" },
        { property: "insertAdjacentHTML" },
      ],
    },
  },
  { files: ["tests/page/*.js"], languageOptions: { globals: globals.node } },
  {
    files: ["tests/workloads/**/*.js"],
    languageOptions: { sourceType: "commonjs", globals: { ...globals.node, gc: "readonly" } },
  },
];
