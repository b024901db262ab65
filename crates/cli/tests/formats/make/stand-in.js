// A model for agents and for the source judge, and a git server for the folder given. Prints its URL.
const { execFileSync } = require("node:child_process");
const { createServer } = require("node:http");
const { buffer } = require("node:stream/consumers");

const VERDICT = JSON.stringify({ valid: false, confidence: 90, reason: "The crossing takes 45 minutes." });

function complete(body, response) {
  const { model } = JSON.parse(body);
  const message = { role: "assistant", content: model === "judge" ? VERDICT : "42" };
  const usage = { prompt_tokens: 1000, completion_tokens: 100 };
  response.setHeader("content-type", "application/json");
  response.end(JSON.stringify({ model, choices: [{ message, finish_reason: "stop" }], usage }));
}

function serveGit(request, input, response) {
  const [path, query = ""] = request.url.split("?");
  const env = {
    PATH: process.env.PATH,
    GIT_PROJECT_ROOT: process.argv[2],
    GIT_HTTP_EXPORT_ALL: "1",
    GIT_PROTOCOL: request.headers["git-protocol"] ?? "",
    CONTENT_TYPE: request.headers["content-type"] ?? "",
    REQUEST_METHOD: request.method,
    PATH_INFO: path,
    QUERY_STRING: query,
  };
  const printed = execFileSync("git", ["http-backend"], { env, input });
  const end = printed.indexOf("\r\n\r\n");
  for (const line of printed.subarray(0, end).toString().split("\r\n")) response.setHeader(...line.split(": "));
  response.end(printed.subarray(end + 4));
}

const server = createServer(async (request, response) => {
  const body = await buffer(request);
  if (request.url.startsWith("/v1/")) complete(body, response);
  else serveGit(request, body, response);
});
server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
