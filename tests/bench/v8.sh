#!/usr/bin/env bash
# Node: what reading it costs, and how far the result agrees with its own profiler. The programs are
# a small hot loop, and tsc checking the page's sources.
# shellcheck source=tests/bench.sh
. "$(dirname "$0")/../bench.sh"

tsc=("$TESTS/page/node_modules/typescript/lib/tsc.js" -p "$TESTS/page/tsconfig.json")
if ! command -v node >/dev/null || [[ ! -e ${tsc[0]} ]]; then
    echo "skipped: needs node, and npm ci in tests/page"
    exit
fi

# timed FILE COMMAND...: adds a line with its CPU time, children included.
cat >timed <<'END'
#!/usr/bin/env bash
TIMEFORMAT='%U %S'
{ time "${@:2}" >/dev/null 2>>log; } 2>&1 | awk '{ print $1 + $2 }' >>"$1"
END
chmod +x timed

# cost TITLE ARGUMENT...
cost() {
    rm -f alone profiled both
    for _ in $(seq "${RUNS:-3}"); do
        ./timed alone node "${@:2}"
        : >log
        ./timed both flamewalk record -o out.zst -- ./timed profiled node "${@:2}"
    done
    local target
    target=$(median <profiled)
    calculate "$1: %.2f times the CPU time; flamewalk's own is %.0f%% of that" \
        "$target / $(median <alone)" "100 * ($(median <both) - $target) / $target"
    quality
}

cost fib -e 'const fib = n => n < 2 ? n : fib(n - 1) + fib(n - 2); fib(43)'
cost tsc "${tsc[@]}"

# Both profile the same run. Node's profiler gives the collector's samples no stack, and does not see
# itself write its file at exit.
flamewalk record -q -o out.folded -- \
    node --no-turbo-inlining --cpu-prof --cpu-prof-name=own.json "${tsc[@]}" >/dev/null || true
node - <<'END'
const fs = require("fs");

/** Each function's percentage by total. @param {[string[], number][]} stacks */
function shares(stacks) {
  const kept = stacks.filter(([functions]) => functions.length), totals = new Map();
  const whole = kept.reduce((sum, [, count]) => sum + count, 0);
  for (const [functions, count] of kept)
    for (const name of new Set(functions)) totals.set(name, (totals.get(name) ?? 0) + (100 * count) / whole);
  return totals;
}

const { nodes } = JSON.parse(fs.readFileSync("own.json", "utf8")), paths = new Map([[1, []]]);
const theirs = shares(nodes.map(({ id, callFrame: frame, children = [], hitCount = 0 }) => {
  const place = `${frame.lineNumber + 1}:${frame.columnNumber + 1}`;
  const path = paths.get(id).concat(frame.url.endsWith("_tsc.js") ? [place] : []);
  for (const child of children) paths.set(child, path);
  return [path, hitCount];
}));
const ours = shares(fs.readFileSync("out.folded", "utf8").trim().split("\n")
  .filter((line) => !/CollectGarbage|JS:.exit node:/.test(line))
  .map((line) => [[...line.matchAll(/_tsc\.js:(\d+:\d+)/g)].map((found) => found[1]), +line.split(" ").at(-1)]));
const gaps = [...theirs].sort((a, b) => b[1] - a[1]).map(([place, share]) => Math.abs(share - (ours.get(place) ?? 0)));
for (const count of [20, 200])
  console.log(`the ${count} heaviest by total: at most ${Math.max(...gaps.slice(0, count)).toFixed(1)} points from --cpu-prof`);
END
