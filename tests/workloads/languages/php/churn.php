<?php
// Each request runs new code, whose names have the same lengths as the last one's and so get the
// same addresses. Job N is in the file N.php, and on line N of it. It calls only step N.
// It runs under N frames, which tells its number whatever the names say.
// One request in `period` resets opcache.

function nest(int $depth, callable $job)
{
    return 1 + ($depth > 2 ? nest($depth - 1, $job) : $job(300000));
}

$number = mt_rand(10, 99);
$file = __DIR__ . "/jobs/$number.php";
if (!file_exists($file)) {
    $loop = 'for ($sum = 0; $n > 0; $n--) $sum = ($sum * 31 + $n) & 0xffff; return $sum;';
    $code = "function step$number(\$n) { $loop } "
        . "class Job$number { static function run$number(\$n) { return step$number(\$n) + 1; } }";
    file_put_contents("$file." . getmypid(), '<?php' . str_repeat("\n", $number - 1) . $code);
    rename("$file." . getmypid(), $file);
}
require $file;
echo nest($number, ["Job$number", "run$number"]);
if (function_exists('opcache_reset') && mt_rand(1, $_GET['period'] ?? 1) == 1) opcache_reset();
