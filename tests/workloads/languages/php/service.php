<?php
// A web application: a request passes through layers of middleware to one hot function.

namespace Shop;

function planted(int $rounds): int
{
    for ($sum = 0; $rounds > 0; $rounds--) $sum = ($sum * 31 + $rounds) & 0xffff;
    return $sum;
}

class Controller
{
    public function handle(array $request): string
    {
        return json_encode(['total' => planted(200000)]);
    }
}

class Middleware
{
    private $next;

    public function __construct($next)
    {
        $this->next = $next;
    }

    public function handle(array $request): string
    {
        return $this->guard(fn () => $this->next->handle($request));
    }

    private function guard(callable $next): string
    {
        return $next();
    }
}

$application = new Controller();
for ($depth = 3; $depth + 3 <= (int) getenv('DEPTH') + 1; $depth += 3)
    $application = new Middleware($application);
echo $application->handle($_GET);
