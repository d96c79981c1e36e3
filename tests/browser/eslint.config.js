import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";

const markupSinks = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe"];

export default defineConfig(
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "prefer-const": "error",
      "no-restricted-properties": [
        "error",
        ...markupSinks.map((property) => ({ property, message: "Build elements with dom.js." })),
      ],
    },
  },
  { files: ["tests/**"], languageOptions: { globals: globals.node } },
);
