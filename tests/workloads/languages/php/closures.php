<?php
// Compiles a closure, runs it and drops it, for ever. From PHP 8.1 the next one gets its memory.
// Closure N is in the namespace jobN and on line N, and only the function viaN calls it.

for ($number = 10; $number < 100; $number++)
    eval("function via$number(\$job) { \$job(20000); \$job->call(new class {}, 20000); }");

echo "ready\n";
while (true) {
    $number = mt_rand(10, 99);
    $lines = str_repeat("\n", $number - 1);
    $via = "via$number";
    $via(eval("namespace job$number; $lines return function (\$n) { while (\$n--); };"));
}
