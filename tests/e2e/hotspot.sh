# shellcheck shell=bash
# Java is read from outside, and left as it was.

WHOLE='^[^;]*;(\[libc[^;]*|[^;[]*);.*;JavaMain;.*;void Frames\.main\(java\.lang\.String\[\]\)_\[j\];'
SPIN='int Frames\.spin\(int, int\)_\[[ij]\]$'

need_java() {
    need_program java
    (($(version_of java) >= 17)) || missing "needs Java 17"
    local classes=${JAVA_CLASSES:-$SCRATCH/workloads/java}
    if [[ ! -e $classes ]]; then
        need_program javac
        mkdir "$classes.$$"
        local javac=(javac -J-XX:TieredStopAtLevel=1 -nowarn -d "$classes.$$")
        "${javac[@]}" --release 8 "$TESTS"/workloads/{Frames,GuestX}.java
        "${javac[@]}" "$TESTS/workloads/Nest.java"
        # Another test may have built the same.
        mv -T "$classes.$$" "$classes" 2>/dev/null || true
    fi
    cp "$classes"/* .
}

need_readable_java() {
    need_machine x86_64 aarch64
    need_code_reader
    need_java
}

version_of() {
    "$1" -version 2>&1 | sed -nE 's/.* version "(1\.)?([0-9]+).*/\2/p'
}

# Nest prints its pid.
expect_left_alone() {
    expect_equal "$(wc -l <output)" 1
    local pid file
    pid=$(cat output)
    for file in "/tmp/perf-$pid.map" "/tmp/.attach_pid$pid" "/tmp/.java_pid$pid"; do
        [[ ! -e $file ]] || fail "$file was left behind"
    done
}

# Excluding `wide` from compilation puts an adapter on each side of it.
test_calls_of_every_kind_in_each_version() {
    need_readable_java
    build jni.c -shared -fPIC
    local java
    for java in $(each_version java); do
        record -F 4000 -- "$java" -XX:CompileCommand=quiet -XX:CompileCommand=exclude,Frames::wide \
            Frames 200 calls jni heap
        local step='Frames\.(wide|many|lambda)'
        expect_share "$WHOLE.*Frames\.calls.*Frames\.step.*$step" 98 100 "$step"
        expect_share '\[truncated\];(vtable chunks|I2C/C2I adapters|[a-z]* Frames)' 0 1 'Frames|vtable|I2C'
        expect_share "$WHOLE.*Frames\.jni.*Frames\.down[^;]*;Java_Frames_down;.*Frames\.up" 98 100 \
            'Frames\.up'
        expect_share "$WHOLE.*Frames\.heap.*_arraycopy_\[j\]" 95 100 '_arraycopy_\[j\]'
        expect_share '\[jit\]|\[unknown Java' 0 1
    done
}

test_inlined_calls() {
    need_readable_java
    record -F 4000 -- java -Xbatch -XX:+UseG1GC Frames 500 inlined
    expect_share "$WHOLE.*Frames\.heavy[^;]*;$SPIN" 68 82 "$SPIN"
    expect_share 'Frames\.(heavy|light)\(int\)_\[i\]' 30 100 "$SPIN"
    expect_text log 'int Frames\.spin.* HotSpot$'
}

test_interpreted_frames_and_annotated_code() {
    need_readable_java
    local line
    line=$(grep -n 'the hot line' "$TESTS/workloads/Frames.java" | cut -d: -f1)
    record -- java -Xint Frames 150 inlined
    expect_share "$WHOLE.*Frames\.inlined[^;]*;[^;]*;$SPIN" 98 100 "$SPIN"
    record -- java -XX:-Inline Frames 250 inlined
    flamewalk annotate --by instruction Frames.spin out.zst >listing
    expect_text listing "Frames\.java:$line"
    expect_text listing 'of generated code \(C[12]\)'
}

test_intrinsics_of_the_interpreter_keep_their_callers() {
    need_readable_java
    local java
    for java in $(each_version java); do
        record -F 4000 -- "$java" -Xint Frames 100 mathematics
        expect_share "$WHOLE.*Frames\.mathematics" 98 100 'mathematics|\[truncated\];Interpreter'
    done
}

test_nine_thousand_frames() { # timed
    need_readable_java
    need_root
    record -F 200 -- java -Xss8m Frames 900 deep
    expect_share ';JavaMain;.*Frames\.main' 50 100 'Frames\.descend.*Frames\.run'
}

test_a_deoptimised_frame_keeps_its_inlined_calls() {
    need_readable_java
    record -- java -Xbatch -XX:CompileCommand=quiet -XX:CompileCommand=dontinline,Frames::pause \
        Frames 200 deoptimised
    expect_share "${WHOLE}int Frames\.victim\(long\)_\[[ij]\];int Frames\.within\(long\)_\[i\];.*$SPIN" \
        98 100 "$SPIN"
}

test_unloaded_classes_lend_no_names() { # timed
    need_readable_java
    record -F 4000 -- java -XX:+UseSerialGC Frames 900 unloading
    expect_no_stack 'Frames\.red.*GuestB|Frames\.blue.*GuestR'
    expect_share 'Frames\.(red.*GuestR|blue.*GuestB)' 10 100 'Frames\.(red|blue)'
}

test_virtual_threads() { # timed
    need_readable_java
    local java switch tried=0 whole='ForkJoinWorkerThread\.run.*Continuation\.enterSpecial[^;]*;'
    whole+='[^;]*Continuation\.enter\(.*Frames\.task[^;]*;'
    whole+="$(printf 'int Frames.nest.int._.[ij].;%.0s' {0..300})void Frames.inlined"
    for java in $(each_version java); do
        (($(version_of "$java") >= 21)) || continue
        for switch in -XX:+UseSerialGC -XX:+UseZGC; do
            record -- "$java" $switch Frames 500 virtual
            expect_share "$whole" 70 100 "$SPIN"
            expect_share "$whole|\[truncated\];[^;]*[Bb]arrier|\[unknown Java" 99 100 "$SPIN"
        done
        while sleep 0.04 && env echo; do :; done |
            record --wall -- "$java" -Dwaits=true Frames 1000 virtual
        expect_share 'Continuation\.enter\(.*Frames\.task.*Frames\.doze' 60 100 'Frames\.doze.*sleeping'
        tried=$((tried + 1))
    done
    ((tried)) || missing_version 'Java 21 or later'
}

test_running_java() {
    need_readable_java
    start java -XX:-Inline -XX:-UsePerfData Nest 20000 >output
    local pid=$!
    wait_until test -s output
    record_running "$pid" 300 -F 5000
    expect_share 'Nest\.outer[^;]*_\[j\];int Nest\.inner\(int\)_\[j\]$' 60 100 '_\[j\]$'
    expect_no_text log 'asked for names'
    expect_left_alone
}

test_java_gets_no_arguments() {
    need_java
    record -- java -XX:+PrintCommandLineFlags -version >output
    expect_no_text output 'PerfMap|PreserveFramePointer'
}

test_a_perf_map_doubles_no_frame() {
    need_readable_java
    record -- java -XX:-Inline -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit Nest 250 >output
    rm "/tmp/perf-$(cat output).map"
    expect_share 'Nest\.main[^;]*;void Nest\.outer\(\)_\[j\];int Nest\.inner\(int\)_\[j\]$' 98 100 \
        'Nest\.inner[^;]*$'
}

# ---- Without a copy of the stack the JVM is not read, and so is asked for its perf map ----

test_java_that_is_not_read_is_asked() {
    need_java
    record --unwind fp -- sh -c 'java -XX:-Inline -XX:-UsePerfData Nest 600; true' >output
    expect_share 'Nest\.inner[^;]*_\[j\]$' 60 100 '_\[j\]$'
    expect_text log 'The JVM was asked for names'
    expect_left_alone
}

# SIGQUIT would kill the one and make the others print their threads.
test_java_that_must_not_be_signalled() {
    need_java
    echo -XX:+DisableAttachMechanism >hidden
    local options
    for options in '-Xrs -XX:+DisableAttachMechanism' @hidden '-XX:-UsePerfData @hidden'; do
        record --unwind fp -- sh -c "java $options Nest 300" >output
        expect_text log 'Code generated by the JVM has no function names'
        expect_left_alone
    done
}

test_program_that_embeds_a_jvm_is_not_signalled() {
    need_java
    build embedder.c
    local home
    home=$(dirname "$(realpath "$(command -v java)")")/..
    CLASSPATH=. record --unwind fp -- ./embedder "$home/lib/server/libjvm.so" >output
    expect_text log 'Code generated by the JVM has no function names'
}

test_a_name_outside_the_basic_plane() {
    need_readable_java
    printf '%s\n' 'class U { static int \uD842\uDFB7(int s) { for (int i = 0; i < 2e7; i++) s ^= i; return s; }' \
        'public static void main(String[] a) { \uD842\uDFB7(1); } }' >U.java
    javac -J-XX:TieredStopAtLevel=1 U.java
    record -- java -Xint U
    expect_text stacks 'int U\.𠮷\(int\)'
}
