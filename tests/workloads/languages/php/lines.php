<?php
// Spends its time on two lines that call nothing, so that the interpreter never saves its opline.

function two_loops(int $rounds)
{
    for ($one = $rounds; $one > 0; $one--);
    for ($other = $rounds; $other > 0; $other--);
}

echo "ready\n";
while (true) two_loops(mt_rand(5000, 15000));
