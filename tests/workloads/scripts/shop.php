<?php
// A site for PHP-FPM.

class Row
{
    public function __construct(public string $name)
    {
    }

    public function render(): string
    {
        return "<li><a href='?" . http_build_query(["n" => $this->name]) . "'>" . htmlspecialchars(ucwords($this->name)) . "</a>";
    }
}

function index(): string
{
    $rows = array_map(fn ($number) => new Row("row $number"), range(0, 2000));
    usort($rows, fn ($a, $b) => strcmp($a->name, $b->name));
    return implode(array_map(fn ($row) => $row->render(), $rows));
}

echo md5(index());
