<?php
// Spends 50%, 30% and 20% of its time in three functions that have the same loop.

namespace Shop;

function fifty(int $rounds): int
{
    for ($sum = 0; $rounds > 0; $rounds--) $sum = ($sum * 31 + $rounds) & 0xffff;
    return $sum;
}

class Cart
{
    public function thirty(int $rounds): int
    {
        for ($sum = 0; $rounds > 0; $rounds--) $sum = ($sum * 31 + $rounds) & 0xffff;
        return $sum;
    }

    public static function twenty(int $rounds): int
    {
        for ($sum = 0; $rounds > 0; $rounds--) $sum = ($sum * 31 + $rounds) & 0xffff;
        return $sum;
    }
}

// The lengths vary, so that no sampling rate keeps in step with them.
function turn(Cart $cart): int
{
    $unit = mt_rand(500, 1500);
    return fifty(5 * $unit) + $cart->thirty(3 * $unit) + Cart::twenty(2 * $unit);
}

$cart = new Cart();
for ($turns = 0; ; $turns++) {
    turn($cart);
    if ($turns == 300) echo "ready\n";
}
