<?php
// Has Debian's php-parser parse and print a part of itself, and prints how many seconds that took.
require '/usr/share/php/PhpParser/autoload.php';

$start = microtime(true);
$parser = (new PhpParser\ParserFactory)->create(PhpParser\ParserFactory::PREFER_PHP7);
$traverser = new PhpParser\NodeTraverser;
$traverser->addVisitor(new PhpParser\NodeVisitor\NameResolver);
$printer = new PhpParser\PrettyPrinter\Standard;
for ($round = 0; $round < 4; $round++)
    foreach (glob('/usr/share/php/PhpParser/*.php') as $file)
        $printer->prettyPrintFile($traverser->traverse($parser->parse(file_get_contents($file))));
printf("\n%f\n", microtime(true) - $start);
