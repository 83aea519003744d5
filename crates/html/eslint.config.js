const js = require("@eslint/js");

// TypeScript finds undefined names, and knows the browser's.
module.exports = [js.configs.recommended, { rules: { "no-undef": "off", eqeqeq: "error", "prefer-const": "error" } }];
