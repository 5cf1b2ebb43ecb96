<?php
// One process blocks and one spins. The tests know the lines by their marks.
function hold()
{
    sleep(1000); // BLOCKED
}

function spin()
{
    for ($count = 0; true; $count++); // RUNNING
}

$child = $argc > 1 ? null : proc_open([PHP_BINARY, "-n", __FILE__, "child"], [], $pipes);
if ($child) {
    spin();
}
echo "ready\n";
hold();
