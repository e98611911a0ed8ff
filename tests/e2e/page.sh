# shellcheck shell=bash
# The HTML page. The tests that use it in a browser are in tests/page.

test_in_a_browser() {
    need_program chromium node
    [[ -d $TESTS/page/node_modules ]] || missing "tests/page/node_modules is missing; run npm ci there"
    node --test --test-reporter=spec "$TESTS"/page/*.test.js
}

test_holds_only_the_stacks_that_it_shows() {
    printf 'app;main;shown 5\napp;main;private_name 5\n' >in.folded
    flamewalk flame -q --ignore private in.folded -o out.html
    expect_text out.html '"shown"'
    expect_no_text out.html private_name
}
