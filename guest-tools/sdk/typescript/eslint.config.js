import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import ts from "typescript-eslint";

export default defineConfig(
  js.configs.recommended,
  ts.configs.strictTypeChecked,
  {
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      // State is JSON: a caller names its type, and keeps maps in plain objects.
      "@typescript-eslint/no-unnecessary-type-parameters": "off",
      "@typescript-eslint/no-dynamic-delete": "off",
    },
  },
  {
    // No tsconfig.json covers tests, and the template has its SDK only once it is copied.
    files: ["**/*.test.ts", "**/*.{js,mjs}", "**/templates/**/*.ts"],
    extends: [ts.configs.disableTypeChecked],
  },
);
