# shellcheck shell=bash
# What every later release is asked about the samples. ../README.md explains a line.

ask() { echo "$*"; }
all=stopped,restored,rebuilt,later
said='pick /status /job /ticket /verdict /tree /log'

for file in receipts/*.json collected/{direct,batch,billed,owed,cached}/receipt.json collected/composed/composite.json; do
  ask offline anyone verify "$file" '=>' "$said"
done
ask offline anyone verify collected/paid/receipt.json --since collected/paid/receipt.json.tlog-proof '=> pick /log'
for run in run run/summary.json {totals,outcome}.extract.json collected/attested homes/provider/runs/*-node-*; do
  ask offline anyone trajectory verify "$run"
done
ask offline anyone trajectory verify run-on-tpm --measurements settings/measurements.toml
ask offline anyone trajectory show run '=> has stand-in'
ask offline rival trajectory costs '=> has "0.0225"'
ask offline anyone reputation rebuild testimony --at "$(jq .stopped_at about.json)"
ask offline anyone calibrate settings/examples.jsonl '=> is {"screen":{"clean":{"cases":1}}}'
ask offline anyone grader --data grader --show-key
ask offline operator node graders --data data
ask offline ann arbiter key '=> pick /member /signature'
ask offline careful arbiter key '=> pick /member'
ask offline provider job disclose "${jobs[attested]}" --out attested.dossier '=> pick /parts'
ask offline provider job disclose "${jobs[held]}" --out held.dossier '=> pick /parts'
ask offline buyer job disclose "${jobs[challenged]}" --out buyers.dossier '=> pick /parts'

ask $all anyone GET /metrics "=> has holdback_log_backlog 0"
ask stopped,restored,later reviewer GET "/v1/accounts/${address[reviewer]}" '=> is {"wallet":"200000000"}'
ask stopped,restored anyone GET /metrics "=> has holdback_indexed_block $((head_block + 1))"
ask rebuilt anyone GET /metrics "=> has holdback_indexed_block $head_block"
ask stopped,restored,rebuilt anyone GET /v1/log "=> is {\"size\":$log_size,\"anchored\":$log_size}"
ask stopped,restored,rebuilt operator node audit --data data \
  '=> pick /balanced /digest /jobs /ended /receipts /deposited /held /to_providers /to_buyers /to_verifier /to_shares /graded_by'
ask stopped,restored,rebuilt anyone GET /v1/log/checkpoint '=> same last.checkpoint'
ask $all anyone GET "/v1/log/entries?from=0&limit=$log_size" '=> pick /entries'
ask $all anyone GET /v1/node '=> pick /verifier /receipt_key /sealing_key /deployment /court /tickets'
for name in $(printf '%s\n' "${!jobs[@]}" | sort); do
  id=${jobs[$name]} phases=$all
  ask stopped "$(reader_of "$name")" GET "/v1/jobs/$id"
  [[ ! $name =~ ^(challenged|watched)$ ]] || phases=stopped,restored,rebuilt
  [[ ! -e receipts/$name.json ]] || ask $phases "$(reader_of "$name")" GET "/v1/jobs/$id/receipt" "=> same receipts/$name.json"
done
for path in spec base submissions/1/envelope submissions/2/patch; do ask stopped buyer GET "/v1/jobs/${jobs[paid]}/$path"; done
ask stopped provider GET "/v1/jobs/${jobs[failed]}/submissions/1/feedback"
ask stopped buyer GET "/v1/jobs/${jobs[paid]}/testimony" '=> pick /ratings'
ask stopped watcher GET "/v1/jobs/${jobs[composed]}/parts" '=> pick /composition/root /composition/signature'
for name in attested hosted; do
  ask stopped,rebuilt provider GET "/v1/jobs/${jobs[$name]}/claim"
  ask stopped,rebuilt provider GET "/v1/jobs/${jobs[$name]}/trajectory"
done
ask stopped,rebuilt ann GET "/v1/jobs/${jobs[challenged]}/disclosures"
ask stopped,rebuilt ann GET "/v1/jobs/${jobs[challenged]}/disclosures/1"
ask stopped reviewer GET "/v1/jobs/${jobs[flagged]}/review"
ask stopped buyer job list --ids
ask stopped buyer GET '/v1/events?follow=false' "=> has \"kind\":\"paid\",\"subject\":\"${jobs[paid]}\""
ask stopped buyer GET "/v1/tasks/$(jq -r .request.task <<<"$route")" '=> pick /state /work /spec'
ask stopped,restored buyer GET /v1/tenders
ask stopped,restored buyer GET /v1/tickets
ask stopped,restored buyer GET /v1/channels
for name in direct batch billed owed cached; do
  ask stopped,restored "$(reader_of "$name")" GET "/v1/tickets/${tickets[$name]}/receipt" "=> same collected/$name/receipt.json"
done
ask stopped,later anyone GET "/v1/verdicts/$sale"
ask stopped anyone SEND requests/verdicts.json "=> is {\"id\":\"$sale\"}"
ask stopped anyone SEND requests/push.json
ask stopped anyone GET "/v1/orders/$order"
ask stopped anyone GET "/v1/providers/${address[provider]}" '=> pick /listing /active'
ask stopped,rebuilt provider GET /v1/scored '=> has' "${jobs[paid]}"
ask stopped provider GET "/v1/accounts/${address[provider]}/reputation" '=> pick /categories /stars'
ask stopped buyer GET "/v1/routes/$(jq -r .id <<<"$route")"
ask stopped buyer GET "/v1/accounts/${address[buyer]}"
ask stopped provider GET "/v1/stakes/${address[provider]}/$arbiter"
ask stopped careful webhook list
ask stopped buyer GET "/v1/choices/$choice"
ask stopped buyer PAGE /runs "=> has $outline"
ask stopped buyer PAGE "/runs/$outline" '=> has stand-in'
ask stopped buyer PAGE /wallet '=> has 40.00 USDC'
ask stopped anyone GET "${link#"$url"}" '=> has This link has been used'

ask stopped anyone verify collected/paid/receipt.json --since before-rotation.checkpoint --node NODE '=> pick /status /log'
ask stopped anyone verify receipts/overturned.json --rpc-url NODE/rpc --anchored '=> pick /status /case /log'
ask stopped buyer log '=> pick /size /root /seen_before'
# With --rpc-url, that URL only names what was pinned.
ask stopped buyer wallet balance --rpc-url NODE/rpc --node "$url"
for name in paid held; do
  sealed=()
  [[ $name == paid ]] || sealed=(--sealed held.ruling.sealed)
  ask stopped buyer job collect "${jobs[$name]}" --rpc-url NODE/rpc --out "$name" "${sealed[@]}" '=> has submitted.patch'
  ask stopped anyone FILE "$name/submitted.patch" '=> same task/42.patch'
done
ask stopped buyer ticket shadows '=> is {"providers":[{"pairs":1,"open":1,"worse":0}]}'
ask stopped buyer job award "$awarded" "=> is {\"id\":\"${jobs[approved]}\"}"
ask stopped buyer channel list '=> has' "$channel"
ask stopped watcher watch --once --budget 5 '=> is {"jobs":[],"committed":"0"}'
ask stopped provider work --once --dry-run --category none -- true '=> pick /totals'
ask stopped ann arbiter register ann.card ben.card --ruling-time 2d "=> is {\"arbiter\":\"$arbiter\"}"
ask stopped ann arbiter rule "${jobs[challenged]}" --file proposed.json --pay --dry-run '=> pick /opinion/findings'

# The rest changes what is stored.
ask stopped ben arbiter rule "${jobs[challenged]}" --file challenged.ruling.json --pay '=> is {"sent":true}'
ask stopped buyer GET "/v1/jobs/${jobs[challenged]}" '=> is {"state":"paid","payouts":{"provider":"1940000"}}'
ask stopped reviewer review overrule "${jobs[flagged]}" "=> has ${jobs[flagged]}"
ask stopped buyer GET "/v1/jobs/${jobs[flagged]}" '=> is {"state":"paid","payouts":{"provider":"1940000"}}'
ask stopped provider ticket submit "${tickets[waiting]}" task/42.patch '=> is {"ticket":{"state":"paid"}}'
ask stopped buyer channel close "$channel" '=> is {"state":"closed"}'
ask stopped agent wallet faucet '=> has 200000000'
ask stopped rival provider publish settings/provider.toml '=> is {"active":true}'
ask stopped buyer POST /v1/routes "$(jq -c '.request + {exclude: []}' <<<"$route")" '=> is {"drawn":true,"considered":2}'
ask stopped novice provider trial '=> is {"state":"funded"}'

for name in open accepted flagged; do ask later buyer GET "/v1/jobs/${jobs[$name]}" '=> is {"state":"refunded"}'; done
for name in challenged watched; do
  ask later buyer GET "/v1/jobs/${jobs[$name]}" '=> is {"state":"paid","payouts":{"provider":"1940000"}}'
done
ask later buyer GET "/v1/tenders/$tender" '=> is {"open":false}'
ask later buyer GET "/v1/channels/$channel" '=> is {"state":"closed"}'
ask later buyer GET '/v1/tickets?limit=2' '=> is {"items":[{"state":"void"},{"state":"void"}]}'
ask later anyone GET "/v1/orders/$order/work"
for name in paid attested; do
  ask later buyer job collect "${jobs[$name]}" --out "$name" '=> has graded.patch'
  ask later anyone FILE "$name/submitted.patch" "=> same collected/$name/submitted.patch"
done
ask later anyone FILE attested/key '=> same collected/attested/key'
ask later buyer ticket collect "${tickets[batch]}" --out batch '=> has submitted.patch'
ask later anyone FILE batch/submitted.patch '=> same task/42.patch'
ask later anyone GET /metrics "=> has holdback_log_backlog 0"
ask later operator node audit --data data '=> is {"balanced":true,"held":"0"}'
ask $all anyone GET /metrics '=> has holdback_damaged_records_total 0'
