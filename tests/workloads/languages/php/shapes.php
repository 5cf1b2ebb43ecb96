<?php
// Enters and leaves each kind of frame all the time, so that samples fall into every transition.
// Each function `by_X` has callees of its own.

function spin(int $rounds)
{
    for ($sum = 0; $rounds > 0; $rounds--) $sum = ($sum * 31 + $rounds) & 0xffff;
    return $sum;
}

function in_callback($item) { return spin($item); }
function by_callback() { for ($i = 0; $i < 100; $i++) array_map('in_callback', [9, 9, 9]); }

function by_internal() { for ($i = 0; $i < 30; $i++) array_map('sha1', ['a', 'b', 'c']); }

function in_generator() { for ($i = 0; $i < 100; $i++) yield spin(9); }
function delegate() { yield from in_generator(); }
function by_generator() { foreach (delegate() as $ignored); }

function in_iterator() { while (true) yield spin(9); }
function by_iterator($shared) { for ($i = 0; $i < 100; $i++) $shared->next(); }
function by_other_iterator($shared) { for ($i = 0; $i < 100; $i++) $shared->send(1); }

function in_throw() { throw new Exception((string) spin(9)); }
function by_throw() { for ($i = 0; $i < 30; $i++) try { in_throw(); } catch (Exception $e) {} }

class Magic
{
    public function __call($name, $arguments) { return spin(9); }
    public function __get($name) { return spin(9); }
    public function __destruct() { spin(9); }
}
function by_magic() { for ($i = 0; $i < 50; $i++) { $it = new Magic(); $it->gone($it->lost); } }

class Bare {}
function by_new() { for ($i = 0; $i < 500; $i++) new Bare($i); }

#[Attribute]
class Tag { public function __construct() { spin(9); } }
#[Tag]
function by_attribute()
{
    $attribute = (new ReflectionFunction('by_attribute'))->getAttributes()[0];
    for ($i = 0; $i < 50; $i++) $attribute->newInstance();
}

function in_fiber() { for ($i = 0; $i < 50; $i++) Fiber::suspend(spin(30)); }
function by_fiber()
{
    $fiber = new Fiber('in_fiber');
    for ($fiber->start(); !$fiber->isTerminated();) $fiber->resume();
}

$shared = in_iterator();
for ($turns = 0; ; $turns++) {
    by_callback();
    by_internal();
    by_generator();
    by_iterator($shared);
    by_other_iterator($shared);
    by_throw();
    by_magic();
    by_new();
    if (PHP_VERSION_ID >= 80000) by_attribute();
    if (PHP_VERSION_ID >= 80100) by_fiber();
    if ($turns == 300) echo "ready\n";
}
