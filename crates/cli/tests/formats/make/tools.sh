# shellcheck shell=bash
# Runs the binary as each user, and the servers that it needs.

declare -A address jobs tickets buyer_of
url=http://127.0.0.1:0 model_url=http://127.0.0.1:0

# Replaces the shell. Nothing of the caller's environment can get into a sample.
become() {
  local user=$1
  shift
  exec env -i PATH=/usr/local/bin:/usr/bin:/bin HOME="$stage/home" HOLDBACK_CACHE="$stage/cache" \
    HOLDBACK_HOME="$PWD/homes/$user" HOLDBACK_WALLET="$user" HOLDBACK_NODE="$url" \
    OPENAI_BASE_URL="$model_url/v1" OPENAI_API_KEY=the-stand-in-needs-none "$stage/bin/holdback" "$@"
}

as() {
  (become "$@" --json) || die "\`holdback ${*:2}\` failed for $1" "Its error is above"
}

does() {
  (become "$@" --json) >"$stage/said" || die "\`holdback ${*:2}\` failed for $1" "$(cat "$stage/said")"
}

# For a command whose answer is a no.
fails() {
  local code=0
  (become "$@" --json) >"$stage/said" || code=$?
  ((code == 1)) || die "\`holdback ${*:2}\` ended with $code for $1" "$(cat "$stage/said")"
}

join() {
  local user
  for user; do
    address[$user]=$(as "$user" wallet new --no-password | jq -r .address)
    does "$user" wallet faucet
  done
}

eventually() {
  local _
  for _ in {1..300}; do
    "$@" >/dev/null && return
    sleep 0.1
  done
  die "\`$*\` never held" "$(tail -n 5 "$stage/node.log")"
}

shows() {
  as "$1" job show "${jobs[$2]}" | jq -e "$3"
}

get() {
  curl --noproxy '*' -sS "$@"
}

rows() {
  sqlite3 -cmd '.timeout 5000' data/holdback.db "$1"
}

has_row() {
  [[ $(rows "SELECT 1 FROM $1") ]]
}

start_node() {
  rm -f "$stage/ready"
  become operator serve --json --listen "${url#http://}" --costly-rate 6000 "$@" >"$stage/ready" 2>>"$stage/node.log" &
  node=$!
  eventually test -s "$stage/ready"
  url=$(jq -r '.url | rtrimstr("/")' "$stage/ready")
}

stop() {
  kill "$@"
  wait "$@" || true
}

# NAME TASK OPTIONS: a job that the buyer funds.
post() {
  jobs[$1]=$(as "${buyer_of[$1]:=buyer}" job post "task/$2" --again "${@:3}" | jq -r .id)
}

# The same, for 2 USDC, and accepted by the provider.
hire() {
  post "$@" --price 2 --provider "${address[provider]}"
  does provider job accept "${jobs[$1]}"
}

# NAME OPTIONS: a ticket for the provider.
buy() {
  tickets[$1]=$(as "${buyer_of[$1]:=buyer}" buy task/answer.toml --provider "${address[provider]}" --no-wait --again "${@:2}" |
    jq -r .ticket.id)
}

# USER JOB SCRIPT
work() {
  (become "$1" work --json --once --tries 1 --budget 1 --prices settings/prices.toml --job "$2" -- bash -c "$3") |
    jq -e '.jobs[0].outcome == "passed" or error' >/dev/null
}

# ROUTE BODY: pays the 402 as a stock x402 client does.
pay() {
  local asked authorization typed signature payment
  asked=$(get "$url$1" --json "$2" | jq '.accepts[0]')
  authorization=$(jq --arg from "${address[buyer]}" --arg nonce "0x$(sha256sum <<<"$2" | cut -c-64)" '{from: $from,
    to: .payTo, value: .maxAmountRequired, validAfter: "0", validBefore: (now + 3600 | floor | tostring), $nonce}' <<<"$asked")
  typed=$(jq --argjson message "$authorization" 'def fields: split(",") | map(split(" ") | {type: .[0], name: .[1]});
    {primaryType: "TransferWithAuthorization", $message, domain: (.extra + {chainId: 31337, verifyingContract: .asset}),
     types: {EIP712Domain: ("string name,string version,uint256 chainId,address verifyingContract" | fields),
       TransferWithAuthorization:
         ("address from,address to,uint256 value,uint256 validAfter,uint256 validBefore,bytes32 nonce" | fields)}}' <<<"$asked")
  signature=$("$foundry/cast" wallet sign --keystore homes/buyer/wallets/buyer.json --password= --data "$typed")
  payment=$(jq -r --argjson authorization "$authorization" --arg signature "$signature" \
    '{x402Version: 1, scheme, network, payload: {$signature, $authorization}} | @base64' <<<"$asked")
  send "${1##*/}" "$1" "$2" X-Payment "$payment"
}

# NAME ROUTE BODY HEADER VALUE: posts a request, and saves it to be sent again.
send() {
  mkdir -p requests
  jq -n --arg target "$2" --arg body "$3" --arg header "$4" --arg value "$5" '{$target, $body, $header, $value}' >"requests/$1.json"
  get --fail-with-body "$url$2" --json "$3" -H "$4: $5"
}

start_model() {
  node "$here/stand-in.js" "$stage" >"$stage/model" &
  eventually test -s "$stage/model"
  model_url=$(cat "$stage/model")
}
