import { readFileSync } from "node:fs";

export const total = (path) => readFileSync(path, "utf8").split("\n").reduce((sum, line) => sum + Number(line), 0);
export const firstLine = (path) => readFileSync(path, "utf8").split("\n")[0];
