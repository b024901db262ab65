"""Posts a file with a stock payment client. Arguments: the client, a key, the URL and the file."""

import asyncio
import json
import sys
from pathlib import Path
from urllib.parse import urljoin

import requests
from eth_account import Account

client, key, url, file = sys.argv[1:]
deployment = requests.get(urljoin(url, "/v1/node"), timeout=60).json()["deployment"]
account, body = Account.from_key(key), Path(file).read_bytes()


def with_x402():
    from x402 import x402ClientSync
    from x402.http import decode_payment_response_header
    from x402.http.clients import x402_requests
    from x402.mechanisms.evm import EthAccountSigner
    from x402.mechanisms.evm.exact import ExactEvmScheme

    network = f"eip155:{deployment['chain_id']}"
    payer = x402ClientSync().register(network, ExactEvmScheme(EthAccountSigner(account)))
    allowed = {"network": network, "asset": deployment["token"], "max_amount_per_payment": "5000000"}
    payer.set_spend_controls({"allowed_assets": [allowed]})
    response = x402_requests(payer).post(url, data=body, timeout=60)
    header = response.headers.get("payment-response")
    return response, header and decode_payment_response_header(header).transaction


async def with_pympp():
    from mpp import Receipt
    from mpp.client import Mpp
    from mpp.methods.evm import EvmAsset
    from mpp.methods.evm import client as evm

    domain = {"name": deployment["token_name"], "version": deployment["token_version"]}
    token = EvmAsset(address=deployment["token"], decimals=6, chain_id=deployment["chain_id"], **domain)
    async with Mpp(methods=[evm.charge(currency=token, account=account, max_amount="5")]) as payer:
        response = await payer.fetch(url, method="POST", content=body, timeout=60)
    header = response.headers.get("payment-receipt")
    return response, header and Receipt.from_payment_receipt(header).reference


response, transaction = with_x402() if client == "x402" else asyncio.run(with_pympp())
print(json.dumps({"status": response.status_code, "transaction": transaction, "body": response.json()}))
