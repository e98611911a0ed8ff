# shellcheck shell=bash
# The HTML page. The tests that use it in a browser are in tests/page.

# in_browser PROGRAM
in_browser() {
    need_program "$1" node
    [[ -d $TESTS/page/node_modules/puppeteer-core ]] || missing "run npm ci in tests/page"
    PAGE_BROWSER=$1 node --test --test-reporter=spec "$TESTS"/page/*.test.js
}

test_in_chromium() {
    in_browser chromium
}

test_in_firefox() {
    in_browser firefox-esr
}

test_holds_only_the_stacks_that_it_shows() {
    printf 'app;main;shown 5\napp;main;private_name 5\n' >in.folded
    flamewalk flame -q --ignore private in.folded -o out.html
    expect_text out.html '"shown"'
    expect_no_text out.html private_name
}
