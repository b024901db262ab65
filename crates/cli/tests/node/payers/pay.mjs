// Posts a file with a stock payment client. Arguments: the client, a key, the URL and the file.
import { readFileSync } from "node:fs";
import { ExactEvmScheme } from "@x402/evm";
import { ExactEvmSchemeV1 } from "@x402/evm/v1";
import { decodePaymentResponseHeader, wrapFetchWithPaymentFromConfig } from "@x402/fetch";
import { Receipt } from "mppx";
import { Mppx, evm, tempo } from "mppx/client";
import { createClient, defineChain, http } from "viem";
import { privateKeyToAccount } from "viem/accounts";
import { tempo as mainnet } from "viem/chains";

const [client, key, url, file] = process.argv.slice(2);
const { deployment } = await (await fetch(new URL("/v1/node", url))).json();
const account = privateKeyToAccount(key);

function x402(fetch, scheme) {
  const allowedAssets = [{ network: scheme.network, asset: deployment.token, maxAmountPerPayment: "5000000" }];
  return wrapFetchWithPaymentFromConfig(fetch, { schemes: [scheme], spendControls: { allowedAssets } });
}

// A client of version 1 knows nothing of the newer one's header.
async function fetchAsVersion1(request) {
  const response = await fetch(request);
  const headers = new Headers(response.headers);
  headers.delete("payment-required");
  return new Response(response.body, { status: response.status, headers });
}

const settled = (name) => (response) => decodePaymentResponseHeader(response.headers.get(name)).transaction;
const clients = {
  "@x402/fetch": () => [
    x402(fetch, { network: `eip155:${deployment.chain_id}`, client: new ExactEvmScheme(account) }),
    settled("payment-response"),
  ],
  "@x402/fetch v1": () => [
    x402(fetchAsVersion1, { x402Version: 1, network: "avalanche-fuji", client: new ExactEvmSchemeV1(account) }),
    settled("x-payment-response"),
  ],
  mppx: () => {
    const authorization = { name: deployment.token_name, version: deployment.token_version };
    const allowed = { networks: [deployment.chain_id], currencies: [deployment.token], maxAtomicAmount: "5000000" };
    const methods = [evm.charge({ account, authorization, ...allowed })];
    return [Mppx.create({ methods, polyfill: false }).fetch, (response) => Receipt.fromResponse(response).reference];
  },
  "mppx tempo": () => {
    // viem draws a random nonce for a transaction that expires, and anvil 1.7.1 takes only zero there.
    const [prepare, phases] = mainnet.prepareTransactionRequest;
    const prepareTransactionRequest = [(request, context) => prepare({ ...request, nonce: 0 }, context), phases];
    const chain = defineChain({ ...mainnet, id: deployment.chain_id, prepareTransactionRequest });
    const getClient = () => createClient({ chain, transport: http(process.env.RPC_URL) });
    const methods = [tempo.charge({ account, getClient, currencies: [deployment.token], maxAtomicAmount: "5000000" })];
    return [Mppx.create({ methods, polyfill: false }).fetch, (response) => Receipt.fromResponse(response).reference];
  },
};

const [pay, transactionOf] = clients[client]();
const response = await pay(url, { method: "POST", body: readFileSync(file, "utf8") });
const isAcknowledged = [...response.headers.keys()].some((name) => /payment-(response|receipt)/.test(name));
const transaction = isAcknowledged ? transactionOf(response) : null;
console.log(JSON.stringify({ status: response.status, transaction, body: await response.json() }));
