#!/usr/bin/env bash
# Requests to php-fpm with opcache, alone and under flamewalk, with each of PHP's JITs.
# It needs Debian's php-fpm, libfcgi-bin and php-parser.
# shellcheck source=tests/bench.sh
. "$(dirname "$0")/../bench.sh"

server=$(compgen -G '/usr/sbin/php-fpm*' | tail -n 1)
if [[ ! $server || ! -d /usr/share/php/PhpParser ]] || ! command -v cgi-fcgi >/dev/null; then
    echo "skipped: php-fpm, cgi-fcgi or php-parser is not installed"
    exit 0
fi
printf '%s\n' "error_log = $PWD/pool.log" '[pool]' "listen = $PWD/socket" 'pm = static' \
    'pm.max_children = 1' >pool.conf

# Prints the seconds that the script reports.
request() {
    SCRIPT_FILENAME=$TESTS/workloads/parse_sources.php REQUEST_METHOD=GET \
        cgi-fcgi -bind -connect "$PWD/socket" | tail -n 1
}

for jit in off tracing function; do
    rm -f pool.log ratios all.folded
    "$server" -F -R -y pool.conf -d opcache.jit_buffer_size=64M -d "opcache.jit=$jit" &
    master=$!
    until grep -qs 'ready to handle' pool.log; do sleep 0.1; done
    request >/dev/null
    for _ in $(seq "${ROUNDS:-9}"); do
        alone=$(request)
        rm -f log
        flamewalk record -o out.folded -p "$(pgrep -P $master)" 2>log &
        recorder=$!
        until grep -qs recording log; do sleep 0.02; done
        calculate %f "$(request) / $alone" >>ratios
        kill -TERM $recorder
        wait $recorder
        cat out.folded >>all.folded
    done
    kill $master
    wait $master
    calculate "opcache.jit=$jit: %.3f times as long as alone" "$(median <ratios)"
    awk '/zend_execute|\[truncated\]/ { all += $NF; read += /php::/ * $NF; cut += /\[truncated\]/ * $NF }
        END { printf "  of %d samples in a script, %.2f%% have PHP frames and %.2f%% are truncated\n",
              all, 100 * read / all, 100 * cut / all }' all.folded
done
