<?php
// Makes a new function ten times a second, and runs it for 2 ms.
$body = str_repeat('for ($i = 0; $i < 50; $i++) $s = ($s * 31 + $i) & 0xffff;' . "\n", 20);
for ($n = 0; ; $n++) {
    eval("function made$n(\$s) {\n$body}");
    for ($end = hrtime(true) + 2000000; hrtime(true) < $end; ) {
        "made$n"($n);
    }
    usleep(100000);
}
