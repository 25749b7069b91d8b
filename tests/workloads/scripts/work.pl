# Workloads whose answers are known: `work.pl MODE [NUMBER]`.

use strict;
use utf8;
use warnings;
no warnings "recursion";

$| = 1;
binmode STDOUT, ":utf8";

sub spin {
    my $total = 0;
    $total += $_ * $_ for 1 .. shift;
    return $total;
}

sub one { return spin(1000) }

sub three { return spin(1000) + spin(1000) + spin(1000) }

sub Shares::six { return spin(1000) + spin(1000) + spin(1000) + spin(1000) + spin(1000) + spin(1000) }

sub until_spent {
    my ($seconds, $work) = @_;
    my $end = (times)[0] + $seconds;
    $work->() while (times)[0] < $end;
}

sub split_up {
    print "ready\n";
    until_spent(shift, sub { one() + three() + Shares::six() });
}

sub steady { until_spent(shift, sub { spin(1_000_000) }) }

sub restless { until_spent(shift, sub { one() + three() + Shares::six() }) }

sub phases {
    my $seconds = shift;
    steady($seconds / 2);
    restless($seconds / 2);
}

sub nap {
    # `caller` gives each sub with the place that called it.
    my ($file, $line) = (__FILE__, __LINE__ + 6);
    for (my $depth = 0; my @call = caller $depth; $depth++) {
        print "$call[3]\t$file\t$line\n";
        ($file, $line) = @call[1, 2];
    }
    print "(main)\t$file\t$line\nready\n";
    select undef, undef, undef, shift;
}

sub Résumé::計算 { nap(shift) }

sub Papers::DESTROY { Résumé::計算(${ +shift }) }

sub blocked {
    my $seconds = shift;
    my $write = sub {
        eval {
            bless \(my $papers = $seconds), "Papers";
            1;
        };
    };
    for (1) {
        eval '$write->(); 1' or die $@;
    }
}

sub descend {
    my ($depth, $seconds) = @_;
    return $depth > 1 ? descend($depth - 1, $seconds) : until_spent($seconds, \&one);
}

sub deep { descend(2000, shift) }

# An extension's C calls the sub.
sub search_in_c { return &List::Util::first(shift, 1) }

sub inner {
    my $seconds = shift;
    eval { until_spent($seconds, \&one) };
}

sub outer {
    my $seconds = shift;
    search_in_c(sub { inner($seconds) });
}

sub callbacks {
    my $seconds = shift;
    require List::Util;
    search_in_c(sub { outer($seconds) });
}

sub threads {
    my $seconds = shift;
    require threads;
    $_->join for map { threads->create(\&until_spent, 2 * $seconds, $_) } \&one, \&three;
}

# Each sub is freed before the next is made, and sets its number as the thread's name.
sub churn {
    my $number = 1000;
    until_spent(shift, sub {
        $0 = ++$number;
        eval "#line 1 s$number\nsub f$number { spin(20000) } f$number(); 1" or die $@;
        delete $main::{"f$number"};
    });
}

(main->can($ARGV[0] eq "split" ? "split_up" : $ARGV[0]))->($ARGV[1]);
