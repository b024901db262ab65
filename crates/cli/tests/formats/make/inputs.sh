# shellcheck shell=bash
# The files that people write: tasks, work and settings.

read -r solver <<'END'
curl -fsS "$OPENAI_BASE_URL/chat/completions" --json @question.json && echo ANSWER=42 >answer
END
trial_solver=$(
  cat <<'END'
set -- $(grep -o '[0-9][0-9]*' README.md)
echo "[ \$2 = abroad ] && far=$4; echo \$(($1 + $2 * ((\$1 + $3 - 1) / $3) + \${far:-0}))" >postage.sh
END
)

put() {
  mkdir -p "$(dirname "$1")"
  printf '%s\n' "${@:2}" >"$1"
}

write_inputs() {
  local answer news translation shell="source = { repo = 'repo', base = 'main' }
paths = { writable = ['answer'], protected = ['question.json'] }"
  put task/repo/question.json '{"model": "stand-in", "max_tokens": 100, "messages": [{"role": "user", "content": "?"}]}'
  git() { GIT_CONFIG_GLOBAL=/dev/null command git -C task/repo -c user.name=test -c user.email=test@example.com "$@"; }
  git init -q -b main --template= && git add . && git commit -qm base
  for answer in 41 42; do
    put "task/$answer.patch" '--- /dev/null' '+++ b/answer' '@@ -0,0 +1 @@' "+ANSWER=$answer"
  done

  put task/answer.toml "version = 1" "title = 'Say the answer'" "category = 'fix'" "$shell" "[tests]" "runner = 'exit-code'" \
    "command = ['bash', '-ec', 'touch answer; . ./answer; test \"\$ANSWER\" = 42']" "timeout = '60s'"
  put task/attested.toml "$(cat task/answer.toml)" "[run]" "attested = 'software'"
  put task/twice.toml "$(cat task/answer.toml)" "[pay]" "price = '2 USDC'" "attempts = 2"
  put task/hidden.toml "title = 'Say the answer, unseen'" "description = 'It is a number'" "$shell" "[tests]" \
    "command = ['node', '--test']" "bundle = 'bundle'" "hidden = true" "reference = '42.patch'" "optional = ['test/later*']" \
    "timeout = '60s'"
  put task/bundle/test/answer.test.js "const test = require('node:test'), assert = require('node:assert'), fs = require('node:fs');" \
    "test('it is asked', () => assert.ok(fs.existsSync('question.json')));" \
    "test('it is 42', () => assert.equal(fs.readFileSync('answer', 'utf8'), 'ANSWER=42\\n'));"

  news='The ferry line opened in 2019. In its first year it carried 12,500 passengers. The crossing takes 45 minutes.'
  translation='Die Fährlinie wurde 2019 eröffnet. Im ersten Jahr brachte sie 12.500 Fahrgäste hinüber. Die Überfahrt dauert 45 Minuten.'
  put task/news.txt "$news"
  put task/flawed.txt "${translation/45/54}"
  put task/figures.json '{"opened": 2019, "passengers": 12500, "crossing_minutes": 45}'
  put task/judged.toml "title = 'Translate the notice'" "input.file = 'news.txt'" "judge = { kind = 'translation', language = 'de' }"
  put task/checked.toml "title = 'Extract the figures'" "input.file = 'news.txt'" "result.format = 'json'" \
    "checks = { figures_kept = true, no_invented_figures = true }"

  put settings/examples.jsonl "{\"kind\": \"translation\", \"language\": \"de\", \"input\": \"$news\", \"result\": \"$translation\"}"
  put settings/provider.toml "version = 1" "name = 'Sample agent'" "[[capabilities]]" "category = 'fix'" \
    "description = 'Says the answer'" "price = '1.50'"
  put settings/prices.toml "version = 1" "[models.stand-in]" "input = 15" "output = 75"
  put settings/agents.toml "version = 1" "[agents.right]" "command = ['bash', '-c', '$solver']" \
    "[agents.wrong]" "command = ['bash', '-c', '${solver/42/41}']" "timeout = '20m'"
  put settings/models.toml "version = 1" "[models.local]" "api = 'openai'" "url = 'http://127.0.0.1:11434/v1'" "model = 'stand-in'"
  put settings/password "sample"
  put homes/careful/config.toml "version = 1" "password_file = '../../settings/password'"
}
