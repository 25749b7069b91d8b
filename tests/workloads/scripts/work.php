<?php
// Workloads whose answers are known: `work.php MODE [NUMBER]`.

function spin($rounds)
{
    for ($total = $number = 0; $number < $rounds; $number++) {
        $total += $number * $number % 7;
    }
    return $total;
}

function one()
{
    return spin(5000);
}

function three()
{
    return spin(5000) + spin(5000) + spin(5000);
}

class Shares
{
    public function six()
    {
        return spin(5000) + spin(5000) + spin(5000) + spin(5000) + spin(5000) + spin(5000);
    }
}

function clock()
{
    $usage = getrusage();
    return $usage["ru_utime.tv_sec"] + $usage["ru_utime.tv_usec"] / 1e6;
}

function until($seconds, $work)
{
    for ($end = clock() + $seconds; clock() < $end;) {
        $work();
    }
}

function split($seconds)
{
    echo "ready\n";
    until($seconds, fn () => one() + three() + (new Shares())->six());
}

function steady($seconds)
{
    until($seconds, fn () => spin(5000000));
}

function restless($seconds)
{
    until($seconds, fn () => one() + three() + (new Shares())->six());
}

function phases($seconds)
{
    steady($seconds / 2);
    restless($seconds / 2);
}

function nap($seconds)
{
    // A backtrace gives each function with the place that called it.
    $place = ["file" => __FILE__, "line" => __LINE__ + 7];
    echo "usleep\t\t0\n";
    foreach ([...debug_backtrace(), ["function" => "{main}"]] as $call) {
        $class = isset($call["class"]) ? explode("\0", $call["class"])[0] . "::" : "";
        echo $class, $call["function"], "\t", $place["file"] ?? "", "\t", $place["line"] ?? 0, "\n";
        $place = $call;
    }
    usleep((int) ($seconds * 1e6 * print "ready\n"));
}

function page($seconds)
{
    yield eval('nap($seconds);');
}

function chapter($seconds)
{
    yield 0;
    yield from page($seconds);
}

function part($seconds)
{
    yield from chapter($seconds);
}

function pages($seconds)
{
    yield from part($seconds);
}

class Résumé
{
    public function __construct($seconds)
    {
        array_map(fn ($it) => iterator_count(pages($it)), [$seconds], [0]);
    }
}

function blocked($seconds)
{
    (new class () {
        public function write($seconds)
        {
            return new Résumé($seconds);
        }
    })->write($seconds);
}

function descend($depth, $seconds)
{
    return $depth > 1 ? descend($depth - 1, $seconds) : until($seconds, "one");
}

function deep($seconds)
{
    descend(2000, $seconds);
}

// A library's C calls the handler for each element.
function parse_in_c($handler)
{
    $parser = xml_parser_create();
    xml_set_element_handler($parser, $handler, fn () => 0);
    xml_parse($parser, "<a/>", true);
}

function inner($seconds)
{
    until($seconds, "one");
}

function outer($seconds)
{
    parse_in_c(fn () => inner($seconds));
}

function callbacks($seconds)
{
    parse_in_c(fn () => outer($seconds));
}

// Each piece of code is freed before the next is made, and sets its number as the thread's name.
function churn($seconds)
{
    $number = 1000;
    until($seconds, function () use (&$number) {
        file_put_contents("/proc/self/comm", ++$number);
        eval("function f$number() { spin(100000); } f$number();");
    });
}

$argv[1]((float) $argv[2]);
