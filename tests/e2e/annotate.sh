# shellcheck shell=bash
# flamewalk annotate, always after the process has gone.

# record_loop MODE [OPTION...]
record_loop() {
    need_machine x86_64
    build multiply.c
    record "${@:2}" -- ./multiply "$1" >map-path
    xargs rm -f multiply <map-path
}

# The loop's three instructions hold nearly all of the first listing's samples.
expect_hot_loop() {
    expect_text listing ' > imul rax, rax, 0x3$'
    expect_between "$(awk '/imul|dec rdi|jnz/ && $1 ~ /%$/ { sum += $1 } / ret$/ { exit }
        END { printf "%d", sum }' listing)" 90 101
    expect_no_text listing ' mov '
}

test_published_function() {
    need_feature ZYDIS
    record_loop twice
    flamewalk annotate multiply out.zst >listing
    expect_hot_loop
    expect_text listing 'in 10 B of generated code$'
    expect_equal "$(grep -c '^multiply$' listing)" 2
    expect_text listing ' > add rax, 0x3$'
}

test_code_without_a_start() {
    need_feature ZYDIS
    record_loop memfd
    flamewalk annotate kernels out.zst >listing
    expect_hot_loop
    record_loop bare
    flamewalk annotate '[jit]' out.zst >listing
    expect_hot_loop
    expect_text listing '\(2 B not decoded\)'
}

test_raw_bytes() {
    need_program objdump
    record_loop listed
    expect_status 0 flamewalk annotate multiply out.zst --raw code.bin
    expect_equal "$(od -An -tx1 code.bin)" " 48 6b c0 03 48 ff cf 75 f7 c3"
    read -ra arguments < <(sed -n 's/.*to read it: objdump //p' log)
    objdump "${arguments[@]}" >listing
    expect_text listing '002:.*imul'

    cp out.zst copy.zst
    expect_status 1 flamewalk annotate multiply out.zst --raw ./out.zst
    cmp out.zst copy.zst
}

test_no_code() {
    record_loop listed --no-code
    expect_status 1 flamewalk annotate multiply out.zst
    expect_text log 'holds no generated code'
    expect_text log 'without --no-code'
}

test_native_code() {
    need_machine x86_64
    need_feature ZYDIS
    build checksum.c -g -Wl,--build-id
    record -- ./checksum
    flamewalk annotate checksum out.zst >listing
    expect_text listing 'checksum\.c:6 in mix  return .* // the hot line$'
    expect_text listing '^ +[0-9.]+% +[0-9]+ .* (imul|xor|mov|add|cmp) '
    flamewalk annotate mix out.zst >listing
    expect_text listing '^mix, inlined in checksum$'
    flamewalk annotate main out.zst >listing
    expect_text listing ' [0-9]{3}  [0-9a-f]+ . call 0x[0-9a-f]+ <checksum>$'

    mv checksum sampled
    expect_status 1 flamewalk annotate checksum out.zst
    expect_text log 'with --binary'
    build checksum.c -O1 -Wl,--build-id
    expect_status 1 flamewalk annotate checksum out.zst
    expect_text log 'is not the binary that was sampled: its build ID is [0-9a-f]+, not [0-9a-f]+'
    flamewalk annotate checksum out.zst --binary sampled >listing
    expect_text listing ' imul '
}

test_text_has_no_code() {
    expect_status 1 flamewalk annotate hot - <<<'app;hot 5'
    expect_text log 'text has no code'
    expect_status 2 flamewalk annotate
}

# The figures are those of example_script in unit/example_profiles.c.
test_script_by_line() {
    "$BUILD/objects/tests/page/example" script flamewalk.zst
    flamewalk annotate hot | tr -s ' ' >listing
    expect_text listing '^shop/App.java was not found'
    expect_text listing '^ 68.8% 550 68.8% 550 8$'

    mkdir -p src/shop
    seq -f $'\tline %.0f \033[m' 40 >src/shop/App.java
    flamewalk annotate hot --source-dir src | tr -s ' ' >listing
    expect_text listing '^80.0% of the samples, and 80.0% with its calls$'
    expect_text listing '^ 31.[23]% 250 31.[23]% 250 9 line 9 \\x1b\[m$'
    expect_equal "$(grep -c ' line ' listing)" 8
    (cd src && flamewalk annotate App.main ../flamewalk.zst) | tr -s ' ' >listing
    expect_text listing '^ 11.1% 100 30 line 30 '
    expect_no_text listing 'line 15'
    flamewalk annotate App.main --source-dir src --all >listing
    expect_text listing 'line 15'
    expect_status 2 flamewalk annotate hot --source-dir missing
}

test_native_code_by_line_in_a_checkout_that_moved() {
    mkdir old
    cp "$TESTS"/workloads/{checksum.c,burn.h} old
    gcc -O2 -g "$PWD/old/checksum.c" -o checksum
    record -- ./checksum
    mv old new
    rm checksum
    flamewalk annotate mix out.zst --by line --source-dir new >listing
    expect_text listing '% +[0-9]+ +6 +return .* // the hot line$'
    expect_no_text listing 'newer'
    touch new/checksum.c
    flamewalk annotate mix out.zst --by line --source-dir new >listing
    expect_text listing 'is newer than the recording'
}
