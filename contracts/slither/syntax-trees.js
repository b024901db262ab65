// Prints the shipped sources' syntax trees as the build information that slither reads. Slither needs no bytecode,
// and making it would take most of a minute.
const fs = require("node:fs");
const solc = require("solc");

const read = (path) => fs.readFileSync(path.startsWith("@") ? `node_modules/${path}` : path, "utf8");
const paths = [...fs.readdirSync("src"), "tickets/Tickets.sol", "tribunal/Tribunal.sol"].filter((name) => name.endsWith(".sol"));
const input = {
  language: "Solidity",
  sources: Object.fromEntries(paths.map((name) => [`src/${name}`, { content: read(`src/${name}`) }])),
  settings: { evmVersion: "cancun", outputSelection: { "*": { "": ["ast"], "*": ["abi"] } } },
};
const output = JSON.parse(solc.compile(JSON.stringify(input), { import: (path) => ({ contents: read(path) }) }));
const failure = output.errors?.find((error) => error.severity === "error");
if (failure) throw new Error(failure.formattedMessage);

const none = { object: "", sourceMap: "" };
for (const contract of Object.values(output.contracts).flatMap(Object.values)) {
  contract.evm = { bytecode: none, deployedBytecode: none };
}
process.stdout.write(JSON.stringify({ solcVersion: solc.version().split("+")[0], input, output }));
