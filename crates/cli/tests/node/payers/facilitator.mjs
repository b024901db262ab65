// x402's own facilitator, behind its two routes. Arguments: a chain's URL, and a key that has gas there.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { x402Facilitator } from "@x402/core/facilitator";
import { toFacilitatorEvmSigner } from "@x402/evm";
import { ExactEvmScheme } from "@x402/evm/exact/facilitator";
import { createWalletClient, http, publicActions } from "viem";
import { privateKeyToAccount } from "viem/accounts";

const [url, key] = process.argv.slice(2);
const account = privateKeyToAccount(key);
const chain = createWalletClient({ account, transport: http(url), pollingInterval: 100 }).extend(publicActions);
const scheme = new ExactEvmScheme(toFacilitatorEvmSigner({ ...chain, address: account.address }));
const facilitator = new x402Facilitator().register(`eip155:${await chain.getChainId()}`, scheme);

const server = createServer(async (request, response) => {
  const { paymentPayload, paymentRequirements } = await json(request);
  const route = request.url === "/x402/settle" ? "settle" : "verify";
  response.end(JSON.stringify(await facilitator[route](paymentPayload, paymentRequirements)));
});
server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}/x402`));
