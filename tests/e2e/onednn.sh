# shellcheck shell=bash
# oneDNN's kernels are named with no switch.

build_workload() {
    need_machine x86_64
    [[ -e /usr/include/dnnl.hpp ]] || missing "libdnnl-dev is not installed"
    build onednn.cpp -O1 -ldnnl
    export OMP_NUM_THREADS=1
}

test_names_are_those_of_its_own_map() {
    build_workload
    ONEDNN_JIT_PROFILE=2 ./onednn 1 1 >output
    mv "/tmp/perf-$(cat output).map" own.map
    record -- ./onednn 300 500 >output
    [[ ! -e /tmp/perf-$(cat output).map ]] || fail "a map was written"
    expect_share ';main;convolve;.*;jit_[^;]*_\[j\]$' 30 55
    expect_share ';main;activate;.*;jit_[^;]*_\[j\]$' 30 55
    local name
    sed -n 's/.*;\(jit_[^;]*\)_\[j\] [0-9]*$/\1/p' stacks | sort -u | while read -r name; do
        expect_text own.map " $name(\.[0-9]+)?\$" # oneDNN 3 numbers them
    done
    expect_no_text log 'no function names'
}

test_replaced_kernel_never_takes_another_name() { # timed
    build_workload
    record -- ./onednn 10 1000 >output
    expect_no_stack ';activate;.*;jit_[^;]*(conv|gemm)|;convolve;.*;jit_uni_kernel'
    expect_share ';jit_[^;]*_\[j\]$' 30 100 '_\[j\]$'
}
