require("node:test")("needs no tip", () => {});
