//! The gateway between real clients and scripted upstreams, all on loopback.

mod budget;
mod clients;
mod gas;
mod keys;
mod limits;
mod metering;
mod prices;
mod proxy;
mod refusals;
mod run;
#[path = "../support/scripted.rs"]
mod scripted;
