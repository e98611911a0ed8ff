<?php
// Runs spin() for the same CPU time under each kind of call. Usage: calls.php SECONDS-FOR-EACH
namespace App;

function spin($rounds)
{
    for ($i = $sum = 0; $i < $rounds; $i++) $sum = ($sum * 31 + $i) & 0xffff;
    return $sum;
}

class Shape
{
    function area() { return spin(5000) + 1; }
    static function make() { return (new Shape)->area() + 1; }
    function __call($name, $arguments) { return spin(5000) + 1; }
    function __get($name) { return spin(5000) + 1; }
}

function inner() { for ($i = 0; $i < 4; $i++) yield spin(5000); }
function middle() { yield from inner(); }
function outer() { yield from middle(); }

function methods() { Shape::make(); }
function magic() { (new Shape)->missing(); (new Shape)->absent; }
function closures() { array_map(fn($rounds) => spin($rounds) + 1, [5000, 5000]); }
function generators() { foreach (outer() as $value); }
function fibered() { for (;;) { spin(50000); \Fiber::suspend(); } }
function fibers()
{
    static $fiber = null;
    $fiber ? $fiber->resume() : ($fiber = new \Fiber('App\fibered'))->start();
}
function builtins() { return md5(str_repeat('x', 100000 + mt_rand(0, 1))); }

function cpu_time()
{
    $usage = getrusage();
    return $usage['ru_utime.tv_sec'] + $usage['ru_utime.tv_usec'] / 1e6;
}

// They take turns, so that a recorder that starts late misses only a part of each.
for ($round = 0; $round < 4; $round++)
    foreach (['methods', 'magic', 'closures', 'generators', 'fibers', 'builtins'] as $kind)
        for ($end = cpu_time() + ($argv[1] ?? $_SERVER['SECONDS_EACH']) / 4; cpu_time() < $end;)
            for ($i = 0; $i < 20; $i++) ("App\\$kind")();
echo "done\n";
