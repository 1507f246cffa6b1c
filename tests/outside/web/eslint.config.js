import js from "@eslint/js";

const asMarkup = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "createContextualFragment"];

export default [
  js.configs.recommended,
  {
    // The files share one scope, as scripts do. Each lists what the others may use in an `exported` comment.
    languageOptions: { sourceType: "script", ecmaVersion: 2022 },
    rules: {
      // tsc sees all the files at once, and reports unknown names.
      "no-undef": "off",
      eqeqeq: "error",
      "no-eval": "error",
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-restricted-properties": [
        "error",
        ...asMarkup.map((property) => ({ property, message: "Rows and answers must stay text: use html()." })),
      ],
    },
  },
];
