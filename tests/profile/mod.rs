mod accuracy;
mod endings;
mod errors;
mod names;
mod outputs;
mod recording;
mod targets;
