# shellcheck shell=bash
# What everybody does. Later releases must find it ended as it ended here, and carry on with what still runs.

serve() {
  start_node --data data --arbiter "$arbiter" --window 1s --reviewer "${address[reviewer]}" --batch-wait 1s \
    --allow-urls --allow-private-addresses --agents settings/agents.toml --agent-prices settings/prices.toml \
    --models "$stage/judges.toml" "$@"
}

open_market() {
  start_model
  put "$stage/judges.toml" "roles.source = 'it'" "models.it = { api = 'openai', url = '$model_url/v1', model = 'judge' }"
  start_node --data data
  join buyer provider rival novice agent ann ben reviewer watcher
  address[careful]=$(as careful wallet new | jq -r .address)
  does ann arbiter key --out ann.card
  does ben arbiter key --out ben.card
  arbiter=$(as ann arbiter register ann.card ben.card --ruling-time 2d | jq -r .arbiter)
  stop "$node"
  serve
  does provider stake add 30
  does buyer wallet deposit 20
  does buyer wallet delegate "${address[agent]}" --daily 5 --monthly 40
  # This account has no events, so no node ever calls it.
  does careful webhook add "$url/hook"
}

plain_jobs() {
  hire paid hidden.toml --arbiter none --attempts 2
  fails provider job submit "${jobs[paid]}" task/41.patch
  does buyer job receipt "${jobs[paid]}" --out receipts/withheld.json
  does provider job submit "${jobs[paid]}" task/42.patch
  does buyer job collect "${jobs[paid]}" --out collected/paid
  does buyer job rate "${jobs[paid]}" 5
  does provider job rate "${jobs[paid]}" 4
  hire failed answer.toml --arbiter none
  fails provider job submit "${jobs[failed]}" task/41.patch
  hire abandoned answer.toml --arbiter none
  does provider job abandon "${jobs[abandoned]}"
  hire waited answer.toml --window 1s
  does provider job submit "${jobs[waited]}" task/42.patch

  awarded=$(as buyer job post task/answer.toml --quotes --budget 3 --arbiter none | jq -r .id)
  does provider job quote "$awarded" 2.50
  jobs[approved]=$(as buyer job award "$awarded" | jq -r .id)
  does buyer job approve "${jobs[approved]}"
  does buyer log --out before-rotation.checkpoint
}

pushed_job() {
  local link payload signature
  git clone -q . "$stage/fork"
  put "$stage/fork/answer" ANSWER=42
  git -C "$stage/fork" add answer
  git -C "$stage/fork" commit -qm answer
  hire pushed answer.toml --arbiter none
  link=$(as provider job link "${jobs[pushed]}" "$model_url/fork" --branch main)
  payload=$(jq -cn --arg after "$(git -C "$stage/fork" rev-parse HEAD)" '{ref: "refs/heads/main", $after}')
  signature=$(printf %s "$payload" | openssl dgst -r -sha256 -hmac "$(jq -r .secret <<<"$link")")
  send push "$(jq -r '.url | sub("^http://[^/]*"; "")' <<<"$link")" "$payload" X-Hub-Signature-256 "sha256=${signature%% *}" >/dev/null
  eventually shows buyer pushed '.state == "paid"'
}

save_embedding() {
  rows "SELECT body FROM records WHERE kind = 'listing'" | jq -se 'map(.data.embeddings | values) | first[1][0]' >embedding.json
}

directory() {
  local user given_up tries=0
  stop "$node"
  serve --search-model "$search_model"
  does rival stake add 10
  does novice stake add 10
  does novice provider publish settings/provider.toml
  given_up=$(as novice provider trial | jq -r .id)
  does novice job accept "$given_up"
  does novice job abandon "$given_up"
  for user in provider rival; do
    does "$user" provider publish settings/provider.toml
    work "$user" "$(as "$user" provider trial | jq -r .id)" "$trial_solver"
  done
  does provider provider register
  eventually save_embedding
  # Only a hire that explores draws on the subsidy, and the node draws lots for that.
  until has_row "records WHERE kind = 'subsidy'"; do
    ((++tries < 30)) || die "The router never explored" "Run this again"
    rm -f homes/buyer/hires/resting.json
    fails buyer hire task/answer.toml --auto --again --budget 2 --hires 1 --accept-within 1s --arbiter none
  done
  jobs[cancelled]=$(jq -r '.hires[0].job.id' "$stage/said")
  route=$(jq -c '.hires[0].route' "$stage/said")

  become buyer hire task/answer.toml --browser --budget 2 --arbiter none 2>/dev/null &
  eventually has_row "records WHERE kind = 'choice_asked'"
  stop $!
  choice=$(rows "SELECT body FROM records WHERE kind = 'choice'" | jq -r .data.id)
  link=$(as buyer dashboard | jq -r .url)
  get -o /dev/null "$link"
}

small_jobs() {
  local name
  hire shared answer.toml --arbiter none --shareable
  does provider job submit "${jobs[shared]}" task/42.patch
  tickets[cached]=$(as watcher buy task/answer.toml --price 2 --out collected/cached | jq -r .ticket.id)
  buyer_of[cached]=watcher

  buy direct --price 0.2 --trusted --mode direct --shadow "${address[rival]}" --shadow-rate 1
  buy batch --price 0.1 --mode batch
  buy refused --price 0.1 --mode batch
  closed_channel=$(as buyer channel open "${address[provider]}" 1 | jq -r .id)
  buy billed --price 0.02 --mode channel
  for name in direct batch billed; do does provider ticket submit "${tickets[$name]}" task/42.patch; done
  fails provider ticket submit "${tickets[refused]}" task/41.patch
  does rival ticket submit "$(as rival ticket list --waiting | jq -r '.tickets[0].id')" task/42.patch
  does buyer channel close "$closed_channel"
  channel=$(as buyer channel open "${address[provider]}" 2 | jq -r .id)
  buy owed --price 0.03 --mode channel
  does provider ticket submit "${tickets[owed]}" task/42.patch
  for name in direct batch billed owed; do
    does buyer ticket collect "${tickets[$name]}" --task task/answer.toml --out "collected/$name"
  done
  does buyer ticket shadows

  # The buyer of the batch's ticket sells its result on.
  buyer_of[composed]=watcher
  post composed answer.toml --arbiter none --price 1 --provider "${address[buyer]}"
  does buyer job accept "${jobs[composed]}"
  does buyer job submit "${jobs[composed]}" task/42.patch --part collected/batch/receipt.json
  does watcher job collect "${jobs[composed]}" --out collected/composed
}

stock_payments() {
  local package ordered
  does buyer pack task/answer.toml --out answer.package
  does buyer pack task/hidden.toml --out hidden.package
  package=$(base64 -w0 answer.package)
  pay /v1/verdicts "$(jq -cn --arg package "$package" --rawfile patch task/42.patch '{$package, $patch}')" >"$stage/sale"
  sale=$(jq -r .id "$stage/sale")
  jq -j .signed_verdict "$stage/sale" >receipts/sold.json
  ordered=$(pay /v1/orders "$(jq -cn --arg package "$package" --arg buyer "${address[buyer]}" \
    '{$package, $buyer, secret: "the secret of a sample", price: "2000000", arbiter: ("0x" + "0" * 40)}')")
  order=$(jq -r .id <<<"$ordered")
  jobs[ordered]=$(jq -r .job_id <<<"$ordered")
  does provider job accept "${jobs[ordered]}"
  does provider job submit "${jobs[ordered]}" task/42.patch
}

agents() {
  local name
  post attested attested.toml --price 2 --provider "${address[provider]}" --window 24h
  work provider "${jobs[attested]}" "$solver"
  does buyer job collect "${jobs[attested]}" --out collected/attested
  does buyer trajectory view collected/attested
  outline=$(rows "SELECT body FROM records WHERE kind = 'outlines'" | jq -r '.data[0].id')
  hire hosted answer.toml --arbiter none
  does provider job run "${jobs[hosted]}" --agent right --only openai
  does rival run task/answer.toml --agents settings/agents.toml --prices settings/prices.toml --agent right --out run
  fails rival run task/answer.toml --agents settings/agents.toml --prices settings/prices.toml --agent wrong
  for name in totals outcome; do
    (become rival trajectory disclose run --level "$name" --out "$name.extract.json") >/dev/null
  done
}

run_on_a_tpm() {
  local tpm how=tpm:swtpm:path=$stage/tpm/socket
  mkdir "$stage/tpm"
  swtpm socket --tpm2 --flags=not-need-init,startup-clear --tpmstate="dir=$stage/tpm" \
    --server="type=unixio,path=$stage/tpm/socket" --ctrl="type=unixio,path=$stage/tpm/socket.ctrl" 2>>"$stage/node.log" &
  tpm=$!
  eventually test -S "$stage/tpm/socket.ctrl"
  put settings/measurements.toml "version = 1" "$(become ann attest "$how" 2>/dev/null)"
  does ann run task/answer.toml --agents settings/agents.toml --prices settings/prices.toml --agent right \
    --attest "$how" --out run-on-tpm
  stop "$tpm"
}

documents() {
  local name
  buyer_of[delegated]=agent
  hire delegated checked.toml --arbiter none --for "${address[buyer]}"
  does provider job submit "${jobs[delegated]}" task/figures.json
  for name in reviewed flagged; do
    hire "$name" judged.toml --arbiter none
    does provider job submit "${jobs[$name]}" task/flawed.txt --no-wait
    eventually shows buyer "$name" '.pending == "reviewing"'
  done
  does reviewer review uphold "${jobs[reviewed]}"
}

# JOB OPTIONS
rule() {
  does ann arbiter rule "${jobs[$1]}" --file "$1.ruling.json" "${@:2}"
  does ben arbiter rule "${jobs[$1]}" --file "$1.ruling.json" "${@:2}"
}

disputes() {
  local name member
  hire overturned answer.toml --window 24h --bond 1
  hire clawed answer.toml --window 24h --stake 2
  hire challenged answer.toml --window 24h
  for name in overturned clawed challenged; do
    does provider job submit "${jobs[$name]}" task/42.patch
    does buyer job challenge "${jobs[$name]}" --grounds "It only sets the variable"
    eventually shows buyer "$name" .case
  done
  rule overturned --refund
  rule clawed --refund
  does provider job disclose "${jobs[challenged]}" --statement "That was the task"
  does provider job disclose "${jobs[challenged]}" --statement "That was the task" --out challenged.dossier
  fails ann arbiter examine "${jobs[challenged]}" --replays 3 --real-clock
  does ann arbiter rule "${jobs[challenged]}" --file challenged.ruling.json --pay --reason "It passes"

  hire held answer.toml --window 24h
  does provider job hold "${jobs[held]}" task/42.patch
  eventually shows buyer held .case
  for member in ann ben; do does "$member" arbiter examine "${jobs[held]}" --replays 3 --real-clock; done
  rule held --pay
}

running_jobs() {
  hire watched answer.toml --window 24h --public
  does provider job submit "${jobs[watched]}" task/42.patch
  does watcher watch --once --budget 5 --real-clock
  hire accepted answer.toml --arbiter none
  does provider job link "${jobs[accepted]}" "$url/answer.git" --branch fix
  post open answer.toml --open --price 1 --arbiter none
  tender=$(as buyer job post task/answer.toml --quotes --budget 4 --arbiter none | jq -r .id)
  does provider job quote "$tender" 3 --valid 12h
  buy waiting --price 0.3 --trusted --mode direct --shadow "${address[rival]}" --shadow-rate 1
}

graded_by_a_worker() {
  local queue nats worker
  nats-server --jetstream --addr 127.0.0.1 --port -1 --store_dir "$stage/nats" --log "$stage/nats.log" &
  nats=$!
  eventually grep -s 'Server is ready' "$stage/nats.log"
  queue=nats://$(sed -n 's/.*client connections on //p' "$stage/nats.log")
  does operator node admit --data data "$(become operator grader --data grader --show-key)"
  hire signed_off answer.toml --arbiter none
  stop "$node"
  serve --queue "$queue"
  become operator grader --data grader --queue "$queue" --verifier "$(get "$url/v1/node" | jq -r .verifier)" &>>"$stage/node.log" &
  worker=$!
  does provider job submit "${jobs[signed_off]}" task/42.patch
  stop "$worker" "$node"
  stop "$nats"
}

is_at_rest() {
  [[ $(get "$url/metrics" | grep -cE '^holdback_(outbox_waiting|outbox_flying|log_backlog) 0$') == 3 ]] &&
    get "$url/v1/log" | jq -e '.anchored == .size'
}

# A node reads these rows only while they are due, as they are after a crash just before its last write. The last is
# written out here, since only a payment on Tempo makes one.
leave_rows_due() {
  local hash memo=01020304050607 expected
  hash=$(printf '7%.0s' {1..64})
  expected=$(jq -cn --arg transaction "0x$hash" \
    '{version: 1, data: {$transaction, memo_end: [range(1; 8)], amount: "10000", since: (now | floor)}}')
  rows "UPDATE records SET due_at = 0 WHERE kind = 'batch';
    UPDATE records SET work_at = 0 WHERE kind = 'delivery';
    INSERT INTO records (kind, id, version, state, block, due_at, work_at, lane, body)
      SELECT 'expected', '$hash/$memo', 1, '', 0, 0, work_at, '', '$expected' FROM records WHERE kind = 'payment' LIMIT 1"
}

close_market() {
  local name
  serve --anchor-receipts 1
  eventually is_at_rest
  for name in "${!jobs[@]}"; do
    [[ $name =~ ^(open|accepted|flagged)$ ]] ||
      does "$(reader_of "$name")" job receipt "${jobs[$name]}" --out "receipts/$name.json"
  done
  does buyer log --out last.checkpoint
  does operator reputation rebuild --wallet data/wallet.json --save testimony
  eventually is_at_rest
  log_size=$(get "$url/v1/log" | jq .size)
  head_block=$(get "$url/metrics" | sed -n 's/^holdback_head_block //p')
  stop "$node"
  # It leaves a call in its outbox for the next node to send.
  serve --gas-price-max 0
  become reviewer wallet faucet &>/dev/null &
  eventually has_row "outbox WHERE stage = 'waiting'"
  stop $! "$node"
  leave_rows_due
  does operator node backup backup --data data
  jq -n --arg arbiter "$arbiter" --arg reviewer "${address[reviewer]}" --arg challenged "${jobs[challenged]}" \
    '{$arbiter, $reviewer, $challenged, stopped_at: (now | ceil)}' >about.json
}

# A buyer's copy of a fail holds no evidence.
reader_of() {
  if [[ $1 =~ ^(failed|reviewed)$ ]]; then echo provider; else echo "${buyer_of[$1]:-buyer}"; fi
}

# Only the demo can move a chain's clock past a deadline.
without_a_node() {
  cp "$(as buyer demo task/twice.toml task/41.patch --out "$stage/demo" | jq -r '.jobs[0].receipt')" receipts/expired.json
}

# In test money every claim is audited, so the receipt of one that was not drawn needs a token of another name.
# And only on anvil does a transaction stay unmined.
in_money() {
  local anvil rpc code token user id first_url=$url
  mkdir "$stage/money"
  cp -r task settings ann.card ben.card "$stage/money"
  cd "$stage/money"
  "$foundry/anvil" --host 127.0.0.1 --port 0 >"$stage/anvil" &
  anvil=$!
  eventually grep 'Listening on' "$stage/anvil"
  rpc=http://$(sed -n 's/^Listening on //p' "$stage/anvil")
  cast() { NO_PROXY=127.0.0.1 ETH_RPC_URL=$rpc "$foundry/cast" "$@"; }
  cast rpc anvil_setBalance "$(as operator wallet new --no-password | jq -r .address)" 0xde0b6b3a7640000 >/dev/null
  code=$(jq -r .bytecode "$token_artifact" | sed "s/$(cast from-utf8 'Test USDC' | cut -c3-)/$(cast from-utf8 'Real USDC' | cut -c3-)/g")
  token=$(cast send --keystore homes/operator/wallets/operator.json --password= --json --create "$code" | jq -r .contractAddress)
  does operator deploy --rpc-url "$rpc" --token "$token" --tribunal --out deployment.json
  url=http://127.0.0.1:0
  start_node --data data --rpc-url "$rpc" --deployment deployment.json --wallet operator --arbiter "$arbiter" --beacon-delay 1s
  for user in buyer provider; do
    does operator admin mint "$(as "$user" wallet new --no-password | jq -r .address)" 1000 --rpc-url "$rpc"
  done
  does buyer arbiter register ann.card ben.card --ruling-time 2d
  does provider stake add 902 --floor 900 --allowance 1
  id=$(as buyer job post task/attested.toml --open --price 2 | jq -r .id)
  work provider "$id" "$solver"
  does buyer job receipt "$id" --out "$stage/samples/receipts/unaudited.json"
  as buyer verify "$stage/samples/receipts/unaudited.json" | jq -e '.job.run.audited == false' >/dev/null ||
    die "The claim was drawn, as one in a hundred is" "Run this again"
  cp deployment.json "$stage/samples"
  cast rpc evm_setAutomine false >/dev/null
  become buyer wallet deposit 1 &>/dev/null &
  eventually has_row "outbox WHERE stage = 'flying'"
  rows "SELECT progress FROM outbox WHERE stage = 'flying' LIMIT 1" >"$stage/samples/flight.json"
  stop $! "$node"
  stop "$anvil"
  cd "$stage/samples"
  url=$first_url
}
