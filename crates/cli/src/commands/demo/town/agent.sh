seen=
ask() {
  seen+=$(tr -cd 'a-zA-Z0-9 ' <<<"$1")
  local address=${OPENAI_BASE_URL#http://}
  local host=${address%%/*}
  local body='{"model":"stand-in","max_tokens":50,"messages":[{"role":"user","content":"'$seen'"}]}'
  exec 3<>"/dev/tcp/${host%:*}/${host##*:}"
  printf 'POST /%s/chat/completions HTTP/1.1\r\nhost: %s\r\nconnection: close\r\n' "${address#*/}" "$host" >&3
  printf 'content-type: application/json\r\ncontent-length: %s\r\n\r\n%s' "${#body}" "$body" >&3
  while read -r -u 3 _; do :; done
}

ask "$(ls -R)"
ask "$(cat src/lib.rs)"
ask "$(cat tests/split.rs)"
sed -i 's#|_| cents / people#|person| cents / people + u64::from(person < cents % people)#' src/lib.rs
ask "$(cat src/lib.rs)"
ask "$(grep -rn split .)"
