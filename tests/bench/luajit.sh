#!/usr/bin/env bash
# luacheck on its own source: alone, under flamewalk, and under LuaJIT's own profiler.
# It needs Debian's lua-check.
# shellcheck source=tests/bench.sh
. "$(dirname "$0")/../bench.sh"

sources=/usr/share/lua/5.1/luacheck
if [[ ! -d $sources ]] || ! command -v luajit >/dev/null; then
    echo "skipped: luajit or lua-check is not installed"
    exit 0
fi
cat >check.lua <<'END'
local ffi = require "ffi"
ffi.cdef "int clock_gettime(int, long *);"
local function now()
  local time = ffi.new "long[2]"
  ffi.C.clock_gettime(1, time)
  return tonumber(time[0]) + tonumber(time[1]) / 1e9
end
local luacheck, start = require "luacheck", now()
for _ = 1, 2 do luacheck.check_files(arg) end
print(now() - start)
END
program=(check.lua "$sources"/*.lua "$sources"/stages/*.lua)

for _ in $(seq "${ROUNDS:-9}"); do
    alone=$(luajit "${program[@]}")
    calculate %f "$(flamewalk record -o out.folded -- luajit "${program[@]}" 2>log) / $alone" >>ratios
    cat out.folded >>all.folded
done
calculate '%.3f times as long as alone' "$(median <ratios)"
awk '/lua_pcall|\[truncated\]/ { all += $NF; read += /lua::/ * $NF; cut += /\[truncated\]/ * $NF }
    END { printf "of %d samples in a script, %.2f%% have Lua frames and %.2f%% are truncated\n",
          all, 100 * read / all, 100 * cut / all }' all.folded

# -jp names a function by the expression that called it, or else by its line.
echo "Heaviest Lua functions, by flamewalk and by -jp:"
luajit -jp=Fi1m1,own.txt "${program[@]}" >/dev/null
awk -F ';' '{ n = $NF; sub(/.* /, "", n); all += n
        for (i = NF; i && $i !~ /^lua::.*\.lua/; i--);
        if (i) { name = $i; sub(/^lua::/, "", name); sub(/:\/.*/, "", name); self[name] += n } }
    END { for (name in self) printf "%2.0f%%  %-50s\n", 100 * self[name] / all, name }' all.folded |
    sort -rn | head -n 8 | paste - <(head -n 8 own.txt)
