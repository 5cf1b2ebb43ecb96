<?php
// Goes through every kind of call, prints its own backtrace as JSON, and blocks on the same line.

namespace Shop;

function block()
{
    echo json_encode(debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS)), "\nready\n", fgets(STDIN);
}

trait Audited
{
    public function audit(callable $next)
    {
        $next();
    }
}

class Base
{
    public static function make()
    {
        (new static())->missing();
    }

    public function __call($name, $arguments)
    {
        $this->audit(function () {
            foreach (outer() as $ignored);
        });
    }
}

class Cart extends Base
{
    use Audited;
}

function outer()
{
    yield from middle();
}

function middle()
{
    yield 1;
    yield from inner();
}

function inner()
{
    yield 2;
    $sorted = [2, 1];
    usort($sorted, static fn ($left, $right) => require __DIR__ . '/included.php');
}

function pricing()
{
    return new class {
        public function __toString()
        {
            array_map('array_map', ['Shop\in_fiber'], [[1]]);
            return '';
        }
    };
}

function in_fiber()
{
    if (!class_exists('Fiber')) return block();
    $fiber = new \Fiber(function () {
        \Fiber::suspend();
        block();
    });
    $fiber->start();
    $fiber->resume();
}

Cart::make();
