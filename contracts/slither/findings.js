// Prints one line for each of slither's findings, in a form that does not change when code only moves.
const fs = require("node:fs");

const { results } = JSON.parse(fs.readFileSync(process.argv[2], "utf8"));
const path = ({ name, type_specific_fields: fields }) => (fields?.parent ? `${path(fields.parent)}.${name}` : name);
const lines = (results.detectors ?? []).map(({ check, elements }) => `${check} ${path(elements[0])}\n`);
process.stdout.write(lines.sort().join(""));
