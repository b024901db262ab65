//! Trajectories as they lie on the disk: what is caught, what a crash leaves, and what each disclosure shows.

mod conditions;
mod disclosure;
mod draw;
mod runs;
mod tampering;
