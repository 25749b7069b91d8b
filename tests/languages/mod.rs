//! The frames of Python, Ruby, PHP, Perl, Java and JavaScript.

mod builds;
mod frames;
mod interpreter;
mod java_and_node;
mod sites;
mod views;
