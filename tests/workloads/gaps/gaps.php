<?php
function measure()
{
    $lost = 0;
    for ($last = hrtime(true), $end = $last + 100000000; $last < $end; $last = $time) {
        $time = hrtime(true);
        if ($time - $last > 3000) $lost += $time - $last;
    }
    echo $lost / 1e6, "\n";
}

function descend($depth)
{
    $depth ? descend($depth - 1) : measure();
}

for ($i = 0; $i < $argv[1]; $i++) descend(30);
