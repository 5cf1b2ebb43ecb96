<?php
// blocked.php requires this. From PHP 8.4, implode is called without a frame.

eval('
    $parts = [Shop\pricing(), ""];
    return implode(",", $parts);
');
