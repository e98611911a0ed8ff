# shellcheck shell=bash
# record --push, against workloads/profile_store.py.

# start_store [OPTION...]: sets `store` to its pid, and `url`.
start_store() {
    need_feature CURL
    need_program python3
    export no_proxy='*'
    rm -f listening
    start python3 "$TESTS/workloads/profile_store.py" "$@"
    store=$!
    wait_until test -e listening
    url=http://127.0.0.1:$(cat port)
}

# stored [PATTERN]: the samples of the series whose labels match.
stored() {
    PATTERN=${1-} awk -F '\t' '$2 ~ ENVIRON["PATTERN"] { sum += $1 } END { print sum + 0 }' series
}

# The samples of the run, by its own files.
recorded() {
    cat part-*.folded >stacks
    count
}

# has_files COUNT PATTERN
has_files() {
    (($(find . -name "$2" | wc -l) >= $1))
}

# number_in_log PATTERN: the number that stands for N.
number_in_log() {
    grep -oE -- "${1/N/[0-9,]+}" log | tr -cd 0-9
}

test_intervals_add_up_across_a_restart() {
    need_program go
    start_store
    build chain.c
    start ./chain plain 60000
    start flamewalk record -p $! --every 200ms --push "$url" --label region=north \
        -o 'part-%H%M%S.folded' 2>log
    local recorder=$! before
    wait_until has_files 2 '*.pb.gz'
    kill "$store"
    wait "$store" || true
    before=$(stored)
    wait_until grep -q 'will try again' log
    wait_until has_files $(($(find . -name 'part-*' | wc -l) + 3)) 'part-*'
    start_store
    wait_until grep -q 'works again' log
    kill -INT "$recorder"
    wait "$recorder" || fail "status $?: $(cat log)"

    local whole
    whole=$(recorded)
    expect_between "$before" 1 $((whole - 1))
    expect_equal "$(stored)" "$whole"
    expect_equal "$(stored "^__name__=process_cpu host=$(uname -n) process=chain region=north \
service_name=chain$")" "$whole"
    expect_equal "$(number_in_log 'pushed N')" "$whole"
    go tool pprof -symbolize=none -sample_index=samples -top store/*.pb.gz >top
    expect_text top "Total samples = $whole\\b"
    expect_text top ' leaf$'
}

test_no_file_is_written() {
    start_store
    build chain.c
    mkdir empty
    env -C empty flamewalk record -q --every 100ms --push "$url/" --label service_name=shop -- \
        ../chain plain 200 2>log
    expect_empty log
    expect_equal "$(ls -A empty)" ''
    expect_between "$(stored 'service_name=shop$')" 50 1000
}

test_other_events() {
    start_store
    build chain.c
    flamewalk record -q --push "$url" -e page-faults -- ./chain plain 10
    expect_text series '__name__=page_faults '
    flamewalk record -q --push "$url" --wall -- ./chain plain 50
    expect_text series '__name__=wall '
}

test_retries_and_refusals() {
    start_store --fail 429 503 400
    build chain.c
    start ./chain plain 60000
    start flamewalk record -q -p $! --every 300ms --push "$url" -o 'part-%H%M%S.folded' 2>log
    wait_until has_files 1 '*.pb.gz'
    kill -INT $!
    local status=0 times
    wait $! || status=$?
    expect_equal $status 125
    expect_text log 'refused a profile: HTTP 400 .*told to fail'
    expect_equal $(($(stored) + $(number_in_log ': N refused'))) "$(recorded)"
    expect_text log ' 0 from a full queue, 0 not delivered'
    mapfile -t times < <(cut -d ' ' -f 1 requests)
    expect_between $((times[1] - times[0])) 2000 30000 # Retry-After
    expect_between $((times[2] - times[1])) 500 30000  # half of the second back-off
}

test_a_login_page_is_no_success() {
    start_store --fail 200
    build chain.c
    expect_status 125 flamewalk record -q --push "$url" -- ./chain plain 50
    expect_text log 'HTTP 200 with a web page'
    expect_text log 'pushed 0 samples'
}

# With more intervals than the sinks may have waiting, a sink that blocked would lengthen them.
test_silent_store_holds_nothing_up() {
    start_store --hang
    build chain.c
    start ./chain plain 60000
    start flamewalk record -q -p $! --every 100ms --push "$url" --push-queue 4K \
        -o 'part-%H%M%S.folded' 2>log
    wait_until has_files 20 'part-*'
    kill -INT $!
    local status=0
    wait $! || status=$?
    expect_equal $status 125
    expect_equal "$(grep -c 'queue of profiles to push is full' log)" 1
    expect_equal "$(number_in_log 'dropped N')" "$(recorded)"
    expect_text log 'pushed 0 samples.* 0 refused, [1-9][0-9,]* from a full queue, [1-9]'
}

test_secrets_reach_only_the_store() {
    start_store --authorization "Basic $(printf ann:sesame1 | base64)" --tenant team-x
    build chain.c
    export FLAMEWALK_PUSH_USER=ann FLAMEWALK_PUSH_TENANT=team-x
    # shellcheck disable=SC2016 # for the inner shell
    FLAMEWALK_PUSH_PASSWORD=sesame1 record --push "$url" -o out.pb.gz -- \
        sh -c 'env >seen; cat /proc/$PPID/environ >>seen; ./chain plain 50'
    expect_equal "$(stored)" "$(count)"
    expect_no_text <(cat seen log out.zst && gzip -dc out.pb.gz store/*) 'sesame1|team-x'

    FLAMEWALK_PUSH_PASSWORD=sesame22 expect_status 125 flamewalk record --push "$url" -- \
        ./chain plain 50
    expect_text log "HTTP 401 .*unknown caller \\('Basic \\*\\*\\*', '\\*\\*\\*'\\)"
}

test_token_file_is_read_again() {
    start_store --authorization 'Bearer second'
    build chain.c
    echo first >token
    printf '\xef\xbb\xbfsecond \r\n\r\n' >saved
    FLAMEWALK_PUSH_TOKEN_FILE=token record --push "$url" -- sh -c 'cp saved token; ./chain plain 50'
    expect_equal "$(stored)" "$(count)"

    printf '%s \n' 'open"sesame' >token
    FLAMEWALK_PUSH_TOKEN_FILE=token expect_status 125 flamewalk record --push "$url" -- ./chain plain 50
    expect_text log 'HTTP 401 .*Bearer \*\*\*'
    expect_no_text log sesame
}

test_tls_is_verified() {
    need_program openssl
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out ca \
        -subj /CN=store -addext subjectAltName=IP:127.0.0.1 2>/dev/null
    start_store --tls ca key
    build chain.c
    expect_status 125 flamewalk record -q --push "${url/http/https}" -- ./chain plain 50
    expect_text log 'certificate'
    expect_text log 'fix: .*--push-ca'
    [[ ! -e requests ]] || fail "a request was sent to a store that is not trusted"
    record --push "${url/http/https}" --push-ca ca -- ./chain plain 50
    expect_equal "$(stored)" "$(count)"
}

test_mistakes_are_found_before_the_command_runs() {
    start_store
    refuses() {
        expect_status 125 flamewalk record "${@:2}" -- touch ran
        expect_text log "$1"
        expect_no_text log sesame
    }
    refuses 'no user, password or query' --push "${url/\/\////ann:sesame@}"
    refuses 'http or https' --push "${url#http://}"
    refuses "no label called 'a-b'" --push "$url" --label a-b=c
    refuses 'http or https' --push http://127.0.0.1:99999
    refuses 'no certificate' --push "${url/http/https}" --push-ca port
    refuses 'needs --every' --push "$url" -d 2h
    printf 's\0e\0' >wide
    FLAMEWALK_PUSH_TOKEN_FILE=wide refuses 'in UTF-8' --push "$url"
    refuses '30m or less' --push "$url" --every 1h
    refuses 'go with --push' --push-queue 1M
    FLAMEWALK_PUSH_TOKEN=$'sesame\nsecond line' refuses 'one line' --push "$url"
    FLAMEWALK_PUSH_TOKEN_FILE=sesame refuses 'TOKEN_FILE names: No such file' --push "$url"
    FLAMEWALK_PUSH_PASSWORD=sesame refuses 'go together' --push "$url"
    [[ ! -e ran && ! -e requests ]] || fail "the command ran, or something was sent"
}

test_libcurl_is_loaded_only_to_push() {
    # shellcheck disable=SC2016 # for the inner shell
    local show=(sh -c 'cat /proc/$PPID/maps >maps')
    record -- "${show[@]}"
    expect_no_text maps libcurl
    start_store
    record --push "$url" -- "${show[@]}"
    expect_text maps libcurl
}
