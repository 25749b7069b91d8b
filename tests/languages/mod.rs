//! The frames of Python, Ruby, PHP and Perl.

mod builds;
mod frames;
mod interpreter;
mod sites;
mod views;
