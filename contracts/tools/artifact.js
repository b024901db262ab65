// Prints the ABI and bytecode of one contract from forge's output, in the form that holdback-chain embeds.
const fs = require("node:fs");

const name = process.argv[2];
const { abi, bytecode } = JSON.parse(fs.readFileSync(`out/${name}.sol/${name}.json`, "utf8"));
const entries = abi.map((entry) => `    ${JSON.stringify(entry)}`).join(",\n");
process.stdout.write(`{\n  "abi": [\n${entries}\n  ],\n  "bytecode": "${bytecode.object}"\n}\n`);
